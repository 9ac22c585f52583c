import { kinds } from '../../api/kinds.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { heldByKind, immutableSecret } from '../../core/secret/claim.ts';
import { generateKey, PrivateKey } from '../../pki/private-key.ts';
import { diff } from '../../runtime/merge-patch.ts';
import { refId, refTo, type ApiObject } from '../../runtime/refs.ts';
import { keyOf } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { keyOfPair, renderKeyPair } from './key-pair-plan.ts';
import type { KeyPair } from './plan.ts';

/** Keeps the key pairs of trees. */
export class KeyPairs {
  readonly #heldBy: (treeId: string) => ReadonlySet<string>;

  constructor(private readonly context: Context) {
    this.#heldBy = context.cluster.secrets.index((secret) => heldByKind(secret, kinds.CertificateTree));
  }

  /** Makes what is missing and removes what is no longer declared. Returns what stands in the way of any. */
  async keep(tree: ApiObject, pairs: KeyPair[]): Promise<Diagnostic[]> {
    const { cluster, events } = this.context;
    const faults: Diagnostic[] = [];
    for (const pair of pairs) faults.push(...(await this.#keepOne(tree, pair)));
    for (const key of [...this.#heldBy(refId(refTo(tree)))]) {
      const secret = await cluster.secrets.read(key);
      const dropped = secret && !pairs.some(({ secretName }) => secretName === secret.metadata.name);
      // The owner reference is what `deletionPolicy: Delete` left on a Secret that we created.
      if (!dropped || !secret.metadata.ownerReferences?.some(({ uid }) => uid === tree.metadata.uid)) continue;
      await cluster.writer.delete('secret', secret, { for: 'deletionPolicy' });
      events.record(tree, { reason: 'Deleted', message: `Deleted the key pair in Secret ${secret.metadata.name}.` });
    }
    return faults;
  }

  async #keepOne(tree: ApiObject, pair: KeyPair): Promise<Diagnostic[]> {
    const { cluster, events, signal } = this.context;
    const name = pair.secretName;
    const secret = await cluster.secrets.read(keyOf({ namespace: tree.metadata.namespace, name }));
    const intent = { for: 'key-pair' } as const;
    const found =
      cluster.writer.guard({ name: `Secret ${name}`, type: 'secret', before: secret, intent }) ??
      keyOfPair(pair, secret);
    if (found !== 'new' && !(found instanceof PrivateKey)) return [found];
    const key = found === 'new' ? await generateKey(pair.type, { tenant: tree.metadata.namespace, signal }) : found;
    const desired = renderKeyPair(pair, tree, secret, key);
    const change = diff(secret ?? {}, desired);
    if (!change) return [];
    if (change.data && secret?.immutable) return [immutableSecret(name, 'secretName')];
    await cluster.writer.write(secret, desired, intent);
    if (found === 'new') events.record(tree, { reason: 'Created', message: `Made a key pair in Secret ${name}.` });
    else events.record(tree, { reason: 'Updated', message: `Updated Secret ${name}. The key stays.` });
    return [];
  }
}
