import { kinds } from '../../api/kinds.ts';
import type { Diagnostic } from '../../api/reasons.ts';
import { claimantName, markedHolder, type Claimant } from '../../core/secret/claim.ts';
import { generateKey, PrivateKey } from '../../pki/private-key.ts';
import { diff } from '../../runtime/merge-patch.ts';
import { keyOf, type Resource } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import { keyOfPair, renderKeyPair } from './key-pair-plan.ts';
import type { KeyPair } from './plan.ts';

/** Keeps the key pairs of trees. */
export class KeyPairs {
  readonly #heldBy: (holder: string) => ReadonlySet<string>;

  constructor(private readonly context: Context) {
    this.#heldBy = context.objects.secrets.index((secret) => {
      const holder = markedHolder(secret);
      return holder?.startsWith(`${kinds.CertificateTree.kind}/`)
        ? [`${secret.metadata.namespace ?? ''} ${holder}`]
        : [];
    });
  }

  /** Makes what is missing and removes what is no longer declared. Returns what stands in the way of any. */
  async keep(tree: Resource, pairs: KeyPair[]): Promise<Diagnostic[]> {
    const { secrets } = this.context.objects;
    const claimant = { kind: kinds.CertificateTree, metadata: tree.metadata };
    const faults: Diagnostic[] = [];
    for (const pair of pairs) faults.push(...(await this.#keepOne(tree, claimant, pair)));
    for (const key of [...this.#heldBy(`${tree.metadata.namespace ?? ''} ${claimantName(claimant)}`)]) {
      const secret = await secrets.read(key);
      const dropped = secret && !pairs.some(({ secretName }) => secretName === secret.metadata.name);
      // The owner reference is what `deletionPolicy: Delete` left on a Secret that we created.
      if (!dropped || !secret.metadata.ownerReferences?.some(({ uid }) => uid === tree.metadata.uid)) continue;
      await secrets.delete(secret);
      this.context.events.record(claimant.kind, tree, {
        reason: 'Deleted',
        message: `Deleted the key pair in Secret ${secret.metadata.name}.`,
      });
    }
    return faults;
  }

  async #keepOne(tree: Resource, claimant: Claimant, pair: KeyPair): Promise<Diagnostic[]> {
    const { objects, events } = this.context;
    const name = `Secret ${pair.secretName}`;
    const secret = await objects.secrets.read(keyOf({ namespace: tree.metadata.namespace, name: pair.secretName }));
    const found = keyOfPair(pair, secret);
    if (found !== 'new' && !(found instanceof PrivateKey)) return [found];
    const desired = renderKeyPair(
      pair,
      claimant,
      secret,
      found === 'new' ? await generateKey(pair.type, { signal: this.context.signal }) : found,
    );
    const change = diff(secret ?? {}, desired);
    if (!change) return [];
    if (change.data && secret?.immutable)
      return [
        {
          reason: 'SecretImmutable',
          warning: true,
          message: `${name} is immutable. Delete it, or choose another secretName.`,
        },
      ];
    await objects.secrets.write(secret, desired);
    const note: Diagnostic =
      found === 'new'
        ? { reason: 'Created', message: `Made a key pair in ${name}.` }
        : { reason: 'Updated', message: `Updated ${name}. The key stays.` };
    events.record(claimant.kind, tree, note);
    return [];
  }
}
