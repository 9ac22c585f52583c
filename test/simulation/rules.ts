/** The guard's rules about a single write, checked from outside with none of its code. */
import { minute } from '../../src/api/time.ts';
import { decodeFiles } from '../support/manifests.ts';

const derOf = (pem = '') => Buffer.from(pem.replace(/-----[^-]+-----/g, ''), 'base64');
const blocksIn = (text = '') => text.match(/-----BEGIN X509 CRL-----[^-]+-----END X509 CRL-----/g) ?? [];

/** cert-manager's roots lack that usage unless they ask for it. */
const signsCrls = ({ x509: { raw } }) => (raw[raw.indexOf(Buffer.from('0603551d0f0101ff04', 'hex')) + 13] & 2) !== 0;

export class Rules {
  /** When the clock last stepped under the process that runs now. */
  steppedAt = -Infinity;
  /** The keys of roots that only a tenant has ever named. */
  planted = new Set();

  constructor(judge) {
    this.judge = judge;
  }

  /** `files` is absent for a deletion. */
  check(name, member, was, files, givenUp) {
    const { verifier, clock } = this.judge;
    const fail = (message) => this.judge.fail(`${name} ${message}`);
    const doubted = clock.now() < this.steppedAt + 10 * minute;
    if (!files) return member.role === 'leaf' || fail('was deleted');
    if (
      member.role === 'trust' &&
      Object.values(files).some((text) => text.replaceAll('\0', '').includes('PRIVATE KEY'))
    )
      fail('was published with a key in it');
    if (was['key.pem'] && !files['key.pem']) fail('lost a key that was there before');

    const [before, after] = [verifier.read(was['ca.crt']), verifier.read(files['ca.crt'])];
    const added = after.filter((root) => !before.includes(root));
    if (added.some(({ key }) => this.planted.has(key))) fail("was given a tenant's root");
    if (member.role === 'root' && added.some(({ key }) => givenUp.has(key))) fail('was given a compromised root');
    const hasSigned = ({ key }) => member.family.signers?.has(key) && !givenUp.has(key);
    const retired = before.filter(
      (root) => !after.some(({ key }) => key === root.key) && hasSigned(root) && this.steppedAt < root.end,
    );
    if (doubted && member.role === 'root' && retired.length > 0) fail('lost a root just after the clock stepped');

    const [[old], [leaf]] = [verifier.read(was['tls.crt']), verifier.read(files['tls.crt'])];
    if (member.role === 'root' && leaf) (member.family.signers ??= new Set()).add(leaf.key);
    if (!old || !['root', 'intermediate'].includes(member.role) || leaf?.key === old.key) return;
    const keyIn = (all) => all['key.ref'] ?? all['tls.key'];
    const hadKey = was['key.ref'] ?? was['tls.key']?.includes('PRIVATE KEY');
    if (givenUp.has(old.key) || member.family.purgedFor === leaf?.key || member.condemned) return;
    if (!hadKey) return fail('had lost its key, and was given another CA instead of waiting for it');
    if (keyIn(was) === keyIn(files)) return;
    if (!leaf || !verifier.isKeyOf(keyIn(files), leaf)) fail('lost its key to something that is no pair');
    if (doubted) fail('lost its key just after the clock stepped');
    // Only a rotation in the first half of a root's life is sure to be well before Promote's deadline.
    const inTime =
      member.role === 'root' &&
      clock.now() < (old.start + old.end) / 2 &&
      clock.now() < (member.askedAt ?? 0) + 600 * minute;
    if (inTime && member.family.publishes && signsCrls(old) && !this.#hasLastCrl(name, old))
      fail('lost its key with no last CRL');
  }

  #hasLastCrl(name, { x509 }) {
    const { 'revocations.json': list = '{}' } = this.judge.world.files(`${name}-revocations`);
    const keyId = x509.raw.subarray(x509.raw.indexOf(Buffer.from('0603551d0e04160414', 'hex')) + 9).subarray(0, 20);
    return Object.values(JSON.parse(list).signers ?? {}).some(({ lastCrl }) => derOf(lastCrl).includes(keyId));
  }

  /** What the operator said it had revoked is on a published CRL until it expires. */
  checkRevoked(trustSecret, revoked) {
    const crls = blocksIn(decodeFiles(trustSecret)['ca.crl']).map(derOf);
    for (const { serial, end } of revoked) {
      if (this.judge.clock.now() < end && !crls.some((crl) => crl.includes(Buffer.from(serial, 'hex'))))
        this.judge.fail(`the serial number ${serial} is on no CRL`);
    }
  }
}
