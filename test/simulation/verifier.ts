/**
 * Verifies a chain at any moment, with none of Perennial's code. It builds paths as OpenSSL does, which is the least
 * forgiving way: a trusted issuer ends the search, even if it has expired. Each run checks it against the real program.
 */
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { endOf, pemBlocks, startOf } from '../support/x509.ts';

export class Verifier {
  #parsed = new Map();

  read(text) {
    return pemBlocks(text).map((pem) => {
      if (!this.#parsed.has(pem)) {
        const x509 = new X509Certificate(pem);
        const key = x509.publicKey.export({ format: 'jwk' }).x;
        this.#parsed.set(pem, { pem, x509, key, start: startOf(x509), end: endOf(x509), signers: new Map() });
      }
      return this.#parsed.get(pem);
    });
  }

  /** `text` is a key, or a reference to one. */
  isKeyOf(text, { x509 }) {
    if (!text.startsWith('{')) return x509.checkPrivateKey(createPrivateKey(text));
    return JSON.parse(text).publicKey === x509.publicKey.export({ type: 'spki', format: 'der' }).toString('base64');
  }

  signed(parent, child) {
    if (!child.signers.has(parent))
      child.signers.set(parent, child.x509.checkIssued(parent.x509) && child.x509.verify(parent.x509.publicKey));
    return child.signers.get(parent);
  }

  /** The trusted certificate that the chain leads to, if all on the way is valid. */
  anchor([leaf, ...sent], trusted, at) {
    const valid = (cert) => cert.start <= at && at < cert.end;
    const issuerIn = (pool, child) => {
      const found = pool.filter((cert) => cert !== child && cert.x509.ca && this.signed(cert, child));
      return found.find(valid) ?? found[0];
    };
    for (let [cert, unused] = [leaf, sent]; cert && valid(cert);) {
      if (trusted.includes(cert)) return cert;
      cert = issuerIn(trusted, cert) ?? issuerIn(unused, cert);
      unused = unused.filter((other) => other !== cert);
    }
    return undefined;
  }
}
