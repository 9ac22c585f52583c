/** Takes a Certificate's writes to the guard, with what that has to know. */
import { warning, type Diagnostic } from '../../api/reasons.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { requested } from '../../core/ca/witnesses.ts';
import type { Write } from '../../core/certificate/decide.ts';
import type { Input } from '../../core/certificate/input.ts';
import { isCondemned } from '../../core/certificate/key-choice.ts';
import type { ForCertificate } from '../../core/guard/proposal.ts';
import { secretKeyOf } from '../../core/references.ts';
import { holdsCA, readCurrent } from '../../core/secret/current.ts';
import { isRemote } from '../../core/secret/key-ref.ts';
import { Fault } from '../../issuers/fault.ts';
import { isKeyOf, sameSigner } from '../../pki/chain.ts';
import { messageOf } from '../../runtime/log.ts';
import { failedWith } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';
import type { Observed } from './observe.ts';

function intentOf(cluster: Cluster, input: Input, more?: Partial<ForCertificate>): ForCertificate {
  return { for: 'certificate', input, signs: cluster.signingWith(secretKeyOf(input.desired)).length > 0, ...more };
}

export const askGuard = (cluster: Cluster, input: Input, more?: Partial<ForCertificate>): Diagnostic | undefined =>
  cluster.writer.guard({
    ...{ name: `Secret ${input.desired.spec.secretName}`, type: 'secret', before: input.current.secret },
    intent: intentOf(cluster, input, more),
  });

/** Returns why it could not be stored. */
async function signLastCrl(
  { revocations, providers }: Context,
  { desired, current }: Input,
): Promise<string | undefined> {
  const { leaf: cert, key } = current;
  if (!cert?.isCA || !key || !isKeyOf(key, cert)) return undefined;
  try {
    await revocations.signLast(secretKeyOf(desired), { cert, key: providers.signingKey(key) });
    return undefined;
  } catch (error) {
    if (!(error instanceof Fault) && !failedWith(error, 'Refused')) throw error;
    return messageOf(error);
  }
}

/** Why the key of a CA may not go yet. It is asked before a signing, which may be costly. */
export async function keyMustStay(context: Context, input: Input): Promise<Diagnostic | undefined> {
  const ask = (noLastCrl?: string): Diagnostic | undefined =>
    askGuard(context.cluster, input, { dropsKey: true, noLastCrl });
  if (!holdsCA(input.current) || isCondemned(input)) return undefined;
  return ask() ?? ask(await signLastCrl(context, input));
}

export async function write(
  context: Context,
  { certificate, input }: Observed,
  { secret, diagnostic }: Write,
): Promise<void> {
  const { cluster, events, providers } = context;
  const { leaf, secret: before } = input.current;
  const successor = leaf?.isCA ? readCurrent(secret).leaf : undefined;
  const isLast = leaf && successor && !sameSigner(leaf, successor);
  // Taking trust away waits for nothing, and a key that the guard keeps anyway signs no last CRL yet.
  const urgent = isLast && requested(input, 'rotate-compromised');
  // A staged key has waited for long, and its provider may have gone since it was last asked.
  const { key } = isLast && !urgent && input.now < leaf.notAfter ? readCurrent(secret) : {};
  if (isRemote(key)) await providers.prove(key);
  const first = isLast && !urgent && !askGuard(cluster, input, { dropsKey: !isKeyOf(leaf, successor) });
  let noLastCrl = first ? await signLastCrl(context, input) : undefined;
  await cluster.writer.writeFor(certificate, before, secret, diagnostic, intentOf(cluster, input, { noLastCrl }));
  if (urgent) noLastCrl = await signLastCrl(context, input).catch(messageOf);
  if (noLastCrl) events.record(certificate, warning('WriteFailed', `The old key signed no last CRL: ${noLastCrl}`));
}
