/** Keeps the Secret that holds the revocations of a CA, and has its CRLs signed. It is made when there is first something to keep. */
import { managedLabel, revocationReasons } from '../api/annotations.ts';
import type { ClusterContext } from '../cluster/cluster.ts';
import { specOf } from '../core/references.ts';
import {
  crlFor,
  crlsToPublish,
  draftLastCrl,
  draftRevoked,
  readRevocations,
  revocationsFile,
  revocationsName,
  signerId,
  withPart,
} from '../core/revocation/list.ts';
import type { Crls, Draft, Revocations } from '../core/revocation/list.ts';
import type { Secret } from '../core/secret/current.ts';
import { stableJson } from '../core/secret/record.ts';
import { base64 } from '../core/secret/render.ts';
import { Fault } from '../issuers/fault.ts';
import type { Revocation } from '../issuers/issuer.ts';
import type { Cert } from '../pki/cert.ts';
import { crlsToPem, maySignCrls, signCrl, type Crl, type CrlSigner } from '../pki/crl.ts';
import { failedWith, keyOf, refOf, type Ref } from '../runtime/store.ts';
import { takingTurns } from '../runtime/turns.ts';

const listOf = ({ namespace, name }: Ref): Ref => ({ namespace, name: revocationsName(name) });

export class RevocationStore {
  /** Writes take turns, so that deleting many Certificates at once is not a storm of conflicts. */
  readonly #inTurn = takingTurns();

  constructor(private readonly context: ClusterContext) {}

  /** `ca` is the Secret of the CA. */
  async add(ca: Ref, signer: CrlSigner, { leaf, reason }: Revocation): Promise<void> {
    try {
      await this.#update(ca, signer, (list, now) =>
        draftRevoked(list, signer.cert, leaf, revocationReasons[reason], now),
      );
    } catch (error) {
      if (!failedWith(error, 'NamespaceTerminating')) throw error;
      throw new Fault('CannotRevoke', 'The namespace of its CA is being deleted.', { final: true });
    }
  }

  /** Has a key that is about to be dropped sign its last CRL, if anyone is shown the CRLs of that CA. */
  async signLast(caKey: string, signer: CrlSigner, { unlessDone = false } = {}): Promise<void> {
    const { cluster, clock } = this.context;
    const shown = cluster.signingWith(caKey).some((issuer) => specOf(issuer)?.trustSecretName);
    if (!maySignCrls(signer.cert) || clock.now() >= signer.cert.notAfter) return;
    await this.#update(refOf(caKey), signer, (list, now) => {
      const known = list.signers[signerId(signer.cert)];
      return (shown || known) && !(unlessDone && known?.lastCrl) ? draftLastCrl(list, signer.cert, now) : undefined;
    });
  }

  /** The CRLs that take the place of those that are `published`. */
  async crls(caKey: string, signers: CrlSigner[], roots: Cert[], published: Crl[]): Promise<Crls> {
    const { revocations } = await this.#read(refOf(caKey));
    const publishing = { revocations, roots, published, now: this.context.clock.now() };
    const own = new Map<string, Crl>();
    for (const signer of signers) {
      const crl = crlFor(signer.cert, publishing);
      own.set(signerId(signer.cert), 'der' in crl ? crl : await signCrl(crl, signer));
    }
    return crlsToPublish(own, publishing);
  }

  async #read(ca: Ref): Promise<{ secret?: Secret; revocations: Revocations }> {
    const key = keyOf(listOf(ca));
    const secret = await this.context.cluster.secrets.read(key);
    const revocations = readRevocations(secret);
    if (revocations) return { secret, revocations };
    const cure = 'Restore it from a backup, or delete the Secret to forget what was revoked.';
    throw new Fault('RevocationsUnreadable', `${revocationsFile} in Secret ${key} is missing or unreadable. ${cure}`);
  }

  #update(ca: Ref, signer: CrlSigner, change: (list: Revocations, now: number) => Draft | undefined): Promise<void> {
    const { cluster, clock } = this.context;
    return this.#inTurn(async () => {
      const { secret, revocations } = await this.#read(ca);
      const draft = change(revocations, clock.now());
      if (!draft) return;
      const lastCrl = draft.lastCrl && crlsToPem([await signCrl(draft.lastCrl, signer)]);
      const changed = withPart(revocations, signer.cert, { ...draft, lastCrl }, clock.now());
      const metadata = {
        ...secret?.metadata,
        ...listOf(ca),
        labels: { ...secret?.metadata.labels, [managedLabel]: 'true' },
      };
      const data = { ...secret?.data, [revocationsFile]: base64(stableJson(changed)) };
      await cluster.writer.write(secret, { type: 'Opaque', ...secret, metadata, data });
    });
  }
}
