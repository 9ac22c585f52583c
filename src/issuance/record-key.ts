/** The key that vouches for the notes of what a server has issued, where the issuer has no private key of its own. */
import { randomBytes } from 'node:crypto';
import { managedLabel, recordKeyType } from '../api/annotations.ts';
import { warning } from '../api/reasons.ts';
import { Cluster, type ClusterContext } from '../cluster/cluster.ts';
import { homeOf } from '../core/references.ts';
import { sealWith, type Seal } from '../core/revocation/earlier.ts';
import { base64 } from '../core/secret/render.ts';
import type { ApiObject } from '../runtime/refs.ts';
import { failedWith, keyOf } from '../runtime/store.ts';

const name = 'perennial-record-key';
const file = 'key';

async function keyIn({ secrets, writer }: Cluster, namespace: string): Promise<Buffer | undefined> {
  const key = keyOf({ namespace, name });
  if (!(await secrets.read(key))) {
    const metadata = { namespace, name, labels: { [managedLabel]: 'true' } };
    const secret = { metadata, type: recordKeyType, data: { [file]: base64(randomBytes(32)) } };
    await writer.create('secret', secret).catch((error: unknown) => {
      if (!failedWith(error, 'Conflict')) throw error;
    });
  }
  const found = Buffer.from((await secrets.readWhole(key))?.data?.[file] ?? '', 'base64');
  return found.length >= 16 ? found : undefined;
}

/** It lies with the operator, out of the tenants' reach. Only if that has no namespace does it lie with the issuer. */
export async function recordSeal({ cluster, events }: ClusterContext, issuer: ApiObject): Promise<Seal | undefined> {
  const { namespace, clusterResourceNamespace } = cluster.scope;
  const key = await keyIn(cluster, namespace ?? clusterResourceNamespace)
    .catch((error: unknown) => {
      if (!failedWith(error, 'NotFound')) throw error;
      return keyIn(cluster, homeOf(issuer, cluster.scope));
    })
    .catch((error: unknown) => {
      // Anything else is tried again, with the connection.
      if (!failedWith(error, 'Refused', 'NamespaceTerminating')) throw error;
    });
  if (key) return sealWith(key);
  const message = `Secret ${name} cannot be made, or holds no key, so "revoke --all" will not reach what is issued now.`;
  events.record(issuer, warning('WriteFailed', message));
  return undefined;
}
