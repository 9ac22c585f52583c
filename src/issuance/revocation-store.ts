/** Writes the Secret in which the revocations of a CA are kept. It is made when there is first something to keep. */
import { managedLabel, revocationReasons } from '../api/annotations.ts';
import {
  readRevocations,
  revocationsFile,
  revocationsName,
  signerId,
  withLastCrl,
  withRevoked,
} from '../core/revocation/list.ts';
import type { Revocations } from '../core/revocation/list.ts';
import type { Secret } from '../core/secret/current.ts';
import { stableJson } from '../core/secret/record.ts';
import { base64 } from '../core/secret/render.ts';
import type { Context } from '../features/feature.ts';
import { Fault } from '../issuers/fault.ts';
import type { Revocation } from '../issuers/issuer.ts';
import { maySignCrls, type CrlSigner } from '../pki/crl.ts';
import { failedWith, keyOf, refOf, type Ref } from '../runtime/store.ts';
import { takingTurns } from '../runtime/turns.ts';

const listOf = ({ namespace, name }: Ref): Ref => ({ namespace, name: revocationsName(name) });

export class RevocationLists {
  /** Writes take turns, so that deleting many Certificates at once is not a storm of conflicts. */
  readonly #inTurn = takingTurns();

  constructor(private readonly context: Pick<Context, 'objects' | 'clock'>) {}

  /** `ca` is the Secret of the CA. */
  async read(ca: Ref): Promise<{ secret?: Secret; revocations: Revocations }> {
    const key = keyOf(listOf(ca));
    const secret = await this.context.objects.secrets.read(key);
    const revocations = readRevocations(secret);
    if (revocations) return { secret, revocations };
    const cure = 'Restore it from a backup, or delete the Secret to forget what was revoked.';
    throw new Fault('RevocationsUnreadable', `${revocationsFile} in Secret ${key} is missing or unreadable. ${cure}`);
  }

  async add(ca: Ref, signer: CrlSigner, { leaf, reason }: Revocation): Promise<void> {
    const { clock } = this.context;
    await this.#update(ca, (before) => withRevoked(before, signer, leaf, revocationReasons[reason], clock.now())).catch(
      (error: unknown) => {
        if (!failedWith(error, 'NamespaceTerminating')) throw error;
        throw new Fault('CannotRevoke', 'The namespace of its CA is being deleted.', { final: true });
      },
    );
  }

  /** Has a key that is about to be dropped sign its last CRL, if anyone is shown the CRLs of that CA. */
  async signLast(caKey: string, signer: CrlSigner, { unlessDone = false } = {}): Promise<void> {
    const { objects, clock } = this.context;
    const shown = objects.signingWith(caKey).some((key) => objects.trustSecretOf(objects.issuer(key)));
    if (!maySignCrls(signer.cert) || clock.now() >= signer.cert.notAfter) return;
    await this.#update(refOf(caKey), (before) => {
      const known = before.signers[signerId(signer.cert)];
      return (shown || known) && !(unlessDone && known?.lastCrl) ? withLastCrl(before, signer, clock.now()) : before;
    });
  }

  #update(ca: Ref, change: (before: Revocations) => Revocations): Promise<void> {
    const update = async (): Promise<void> => {
      const { secret, revocations } = await this.read(ca);
      const changed = change(revocations);
      if (changed === revocations) return;
      await this.context.objects.secrets.write(secret, {
        type: 'Opaque',
        ...secret,
        metadata: {
          ...secret?.metadata,
          ...listOf(ca),
          labels: { ...secret?.metadata.labels, [managedLabel]: 'true' },
        },
        data: { ...secret?.data, [revocationsFile]: base64(stableJson(changed)) },
      });
    };
    return this.#inTurn(update);
  }
}
