import { certsToPem, type Cert } from '../../pki/cert.ts';
import type { PrivateKey } from '../../pki/private-key.ts';

interface Login {
  server: string;
  user: string;
  key: PrivateKey;
  chain: Cert[];
  roots: Cert[];
}

/** Self-contained, so that it works wherever it is copied. A JSON string is also a YAML one. */
export function kubeconfigOf({ server, user, key, chain, roots }: Login): string {
  const data = (pem: string): string => Buffer.from(pem).toString('base64');
  const name = JSON.stringify(user);
  return `apiVersion: v1
kind: Config
clusters:
  - name: default
    cluster:
      server: ${JSON.stringify(server)}
      certificate-authority-data: ${data(certsToPem(roots))}
users:
  - name: ${name}
    user:
      client-certificate-data: ${data(certsToPem(chain))}
      client-key-data: ${data(key.pem)}
contexts:
  - name: default
    context:
      cluster: default
      user: ${name}
current-context: default
`;
}
