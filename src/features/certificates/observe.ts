/** Reads all that a decision about a Certificate depends on. */
import { keystoreFormats } from '../../api/keystores.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import { externalState, heldIn } from '../../core/ca/external.ts';
import { memoryOf } from '../../core/ca/memory.ts';
import type { Input, IssuerState, Passwords } from '../../core/certificate/input.ts';
import { issuerRefOf, podSettingsOf, secretKeyOf, specOf, type Certificate } from '../../core/references.ts';
import type { Desired } from '../../core/request/desired.ts';
import { holderIn } from '../../core/secret/claim.ts';
import { readCurrent, type Current, type Secret } from '../../core/secret/current.ts';
import { passwordOf } from '../../core/secret/keystores.ts';
import { withoutTemporary } from '../../core/secret/temporary.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import { requestOf, specHash } from '../../issuance/order-book.ts';
import type { OrderKeeper, Orders } from '../../issuance/orders.ts';
import type { Cert } from '../../pki/cert.ts';
import { refTo, type ObjectRef } from '../../runtime/refs.ts';
import { keyOf, refOf } from '../../runtime/store.ts';
import type { Time } from '../../runtime/time.ts';
import type { Context } from '../feature.ts';
import { providerTrouble } from './keys.ts';

export interface Observed {
  ref: ObjectRef;
  certificate: Certificate;
  input: Input;
  opened: OpenIssuer;
  orders: Orders;
}

function issuerState(
  desired: Desired,
  current: Current,
  { signer, blocker, shared }: OpenIssuer,
  time: Time,
): IssuerState {
  const { issuer, external } = desired;
  if (external && signer?.origin) return externalState(heldIn(current, issuer), shared, signer.origin, time);
  if (signer?.authority) return { kind: 'ca', authority: signer.authority };
  if (signer) return signer.origin ? { kind: 'public', origin: signer.origin } : { kind: 'self-signed' };
  if (blocker.reason === 'IssuerNotFound') return { kind: 'unavailable', blocker };
  return {
    kind: 'unavailable',
    blocker: { reason: 'IssuerNotReady', message: `${issuer} is not ready: ${blocker.message}` },
  };
}

async function readPasswords({ secrets }: Cluster, desired: Desired): Promise<Passwords> {
  const passwords: Passwords = {};
  for (const format of keystoreFormats) {
    const { create, passwordSecretRef: ref } = desired.spec.keystores?.[format] ?? {};
    const secret = create && ref ? await secrets.readWhole(keyOf({ ...desired.metadata, name: ref.name })) : undefined;
    if (create) passwords[format] = passwordOf(desired, format, secret);
  }
  return passwords;
}

async function isRevoked({ cluster, revocations }: Context, issuer: ObjectRef, leaf: Cert): Promise<boolean> {
  const caKey = cluster.caSecretOf(cluster.issuers.get(issuer));
  return caKey !== undefined && (await revocations.lists(caKey, leaf));
}

/** When a CA's Secret is lost with all our marks, as with a folder's state: a few of the Secrets that it gave its roots to. */
async function unclaimedBeside(cluster: Cluster, secretKey: string): Promise<Secret[]> {
  const { namespace } = refOf(secretKey);
  const names = cluster.signingWith(secretKey).flatMap((issuer) => {
    const near = cluster.signedBy(refTo(issuer)).filter(({ metadata }) => metadata.namespace === namespace);
    return memoryOf(issuer)
      ? []
      : [specOf(issuer)?.trustSecretName, ...near.slice(0, 8).map(({ spec }) => spec?.secretName)];
  });
  const found = await Promise.all(names.map(async (name) => name && cluster.secrets.read(keyOf({ namespace, name }))));
  return found.flatMap((secret) => (secret && !holderIn(secret) ? [secret] : []));
}

export async function observe(
  context: Context,
  keeper: OrderKeeper,
  certificate: Certificate,
  desired: Desired,
  needsApproval: boolean,
): Promise<Observed> {
  const { cluster, issuers, trust, time } = context;
  const [ref, secretKey, issuerRef] = [refTo(certificate), secretKeyOf(certificate), issuerRefOf(certificate)];
  const passwords = desired.spec.keystores && (await readPasswords(cluster, desired));
  const current = withoutTemporary(readCurrent(await cluster.secrets.read(secretKey)));
  const orders =
    needsApproval || desired.external || cluster.remoteDriverOf(issuerRef)
      ? await keeper.read(ref)
      : { name: '', book: {} };
  const revoked = current.leaf && !current.record ? await isRevoked(context, issuerRef, current.leaf) : undefined;
  const beside = desired.isCA && !current.secret ? await unclaimedBeside(cluster, secretKey) : undefined;
  // The issuer is read last, so that nothing is signed with a key that a rotation has dropped meanwhile.
  const opened = await issuers.open(issuerRef);
  const now = time.read();
  const dependants = trust.dependants({ secretKey, beside, issuers: cluster.signingWith(secretKey).map(refTo) });
  const [issuer, policy, revision] = [
    issuerState(desired, current, opened, now),
    specOf(opened.issuer)?.policy,
    certificate.status?.revision ?? 0,
  ];
  const input = {
    desired,
    current,
    issuer,
    dependants,
    passwords,
    providers: providerTrouble(context, { desired, current, issuer }),
    policy,
    trustDomain: podSettingsOf(opened.issuer)?.trustDomain,
    revision,
    revoked,
    out: cluster.scope.out,
    ...now,
  };
  return { ref, certificate, opened, orders, input };
}

/** What an order has to ask for to be of use now. */
export const currentRequest = ({ input, opened }: Observed): string => requestOf(input, specHash(opened.issuer));
