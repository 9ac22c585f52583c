import { keystoreFormats } from '../../api/keystores.ts';
import { kinds } from '../../api/kinds.ts';
import { needsReconcile } from '../../cluster/status.ts';
import { lacksRoot, type Below, type RotationGate } from '../../cluster/trust.ts';
import { fingerprintIn, memoryOf } from '../../core/ca/memory.ts';
import { offlinePlace } from '../../core/offline/place.ts';
import { providerRefOf, secretKeyOf, type Certificate } from '../../core/references.ts';
import { certsIn } from '../../core/secret/current.ts';
import { conditionOf } from '../../core/status/conditions.ts';
import { orderedBy } from '../../issuance/order-book.ts';
import { declarationChanged, type Update } from '../../runtime/cache.ts';
import type { Clock } from '../../runtime/clock.ts';
import type { Priority } from '../../runtime/reconcile.ts';
import { refTo, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import { keyOf, type Resource } from '../../runtime/store.ts';
import { watch, type Context, type Watch } from '../feature.ts';

/** Up to this many Certificates under one issuer are not bulk work. */
const handful = 20;

export function certificateWatches({ cluster, issuers, clock, time, served, providers }: Context): Watch[] {
  const { certificates, secrets, claims, writer } = cluster;
  /** Within bulk work, CAs and whatever is past its renewal time go first. */
  const urgency = ({ spec, status }: Certificate): Priority =>
    spec?.isCA === true || Date.parse(status?.renewalTime ?? '') <= clock.now() ? 'due' : 'bulk';
  // A cycle can be broken at any of its links.
  const withReason = certificates.index((one) =>
    conditionOf(one, 'Ready')?.reason === 'IssuerCycle' ? ['IssuerCycle'] : [],
  );
  const inCycles = (update: Update<Resource>): Certificate[] =>
    declarationChanged(update) ? withReason('IssuerCycle') : [];
  const unlockedBy = certificates.index(({ metadata: { namespace }, spec }) =>
    keystoreFormats.flatMap((format) => {
      const name = spec?.keystores?.[format]?.passwordSecretRef?.name;
      return name ? [keyOf({ namespace, name })] : [];
    }),
  );

  const wanting = certificates.index((one) => [providerRefOf(one) ?? []].flat().map(keyOf));
  const keyedBy = (provider: ObjectRef): Certificate[] => [
    ...wanting(keyOf(provider)),
    ...[...providers.ledgers.referring(keyOf(provider))].flatMap((key) => cluster.writing(key)),
  ];
  const asking = certificates.index((one) => (one.status?.offline ? [keyOf(offlinePlace(one.metadata))] : []));

  // A root goes by what its issuers remember, and by what those with a copy of it do.
  const roots = certificates.index((one) =>
    one.spec?.isCA
      ? [one.status?.fingerprint ?? '', ...(conditionOf(one, 'Rotating')?.status === 'True' ? ['rotating'] : [])]
      : [],
  );
  const informedBy = ({ before, after, source }: Update<ApiObject>): Certificate[] => {
    const memory = source === 'first-list' || memoryOf(before) === memoryOf(after) ? undefined : memoryOf(after);
    const copied = memory?.unkept ? [...roots(fingerprintIn(memory.roots[0] ?? '')), ...roots('rotating')] : [];
    return memory && source === 'change' ? [...copied, ...cluster.writing(cluster.caSecretOf(after) ?? '')] : copied;
  };
  const isSpoiled = (one: Certificate): boolean =>
    one.spec?.isCA === true ||
    Date.parse(one.status?.notBefore ?? '') > clock.now() ||
    conditionOf(one, 'Ready')?.reason === 'Expired';

  return [
    watch(time, 'due', () => certificates.values().filter(isSpoiled)),
    watch(cluster.issuers, 'due', informedBy),
    (enqueue) =>
      certificates.onUpdate((update) => {
        const { ref, before, after, source } = update;
        if (after && source === 'first-list') return enqueue(ref, urgency(after));
        if (needsReconcile(update)) enqueue(ref, source === 'own-write' ? 'due' : 'live');
        if (before && declarationChanged(update)) writer.contention.forget(secretKeyOf(before));
      }),
    (enqueue) =>
      issuers.changed.onUpdate((issuer) => {
        const below = cluster.signedBy(issuer);
        for (const one of below) enqueue(refTo(one), below.length <= handful ? 'due' : urgency(one));
      }),
    watch(served, 'due', (ref) => [ref]),
    watch(providers.changed, 'due', keyedBy),
    watch(certificates, 'due', inCycles),
    watch(cluster.issuers, 'due', inCycles),
    watch(claims, 'due', (secretKey) => cluster.writing(secretKey)),
    watch(secrets, 'due', ({ key, source }) => source === 'change' && unlockedBy(key)),
    watch(secrets, 'due', ({ key, source }) => source === 'change' && asking(key)),
    // An order may have outlived its Certificate while no operator ran.
    watch(
      secrets,
      'due',
      ({ key, source }) =>
        source !== 'own-write' && orderedBy(secrets.cached(key)).filter(({ kind }) => kind === kinds.Certificate.kind),
    ),
    watch(secrets, 'live', ({ key, source }) => {
      const writers = source === 'first-list' ? [] : cluster.writing(key);
      if (source === 'change' && writers.length > 0) writer.contention.touched(key);
      return (source === 'change' || writers.length > 1) && writers;
    }),
  ];
}

/** The Certificates below a root whose Secrets lack its successor, and have not expired. */
export const secretsBelow =
  (clock: Clock): RotationGate =>
  (next, current, { below }) => {
    const lacking = new Map<string | undefined, boolean>();
    const lags = ({ certificate, secret }: Below): boolean => {
      const file = secret?.data?.['ca.crt'];
      if (!lacking.has(file)) lacking.set(file, lacksRoot(certsIn(secret, 'ca.crt'), next, current));
      if (!lacking.get(file)) return false;
      // Reading thousands of certificates would stall everything else, so one is read only if its status says "expired".
      return (
        clock.now() < Date.parse(certificate.status?.notAfter ?? '') ||
        clock.now() < (certsIn(secret, 'tls.crt')[0]?.notAfter ?? 0)
      );
    };
    return below.filter(lags).map(({ certificate }) => refTo(certificate));
  };
