import { kinds } from '../../api/kinds.ts';
import { onlyClusterWide } from '../../api/pod-certificates.ts';
import { warning } from '../../api/reasons.ts';
import { hour } from '../../api/time.ts';
import { report } from '../../cluster/status.ts';
import type { RotationGate } from '../../cluster/trust.ts';
import { podSettingsOf, specOf } from '../../core/references.ts';
import { firstOfFurther } from '../../core/revocation/list.ts';
import { nextWake } from '../../core/status/outcome.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import type { Lane, Next } from '../../runtime/reconcile.ts';
import { objectRef, refId, type ObjectRef } from '../../runtime/refs.ts';
import { keyOf, refOf } from '../../runtime/store.ts';
import { primary, watch, type Context, type Feature, type SignerConditions, type Watch } from '../feature.ts';
import { IssuerCrls } from './crls.ts';
import { issuerOutcome } from './outcome.ts';
import { SerialRevocations } from './serials.ts';
import { TrustSecrets } from './trust-secrets.ts';

const byHand = 'A person carries each request to the CA, with "perennial csr" and "perennial import".';

/** Issuers and ClusterIssuers. Opening one is also what tells its Certificates that it has changed. */
export class IssuerController implements Feature {
  readonly watches: Watch[];
  readonly laggards: RotationGate;
  readonly #crls: IssuerCrls;
  readonly #serials: SerialRevocations;
  readonly #trustSecrets: TrustSecrets;

  constructor(private readonly context: Context) {
    const { cluster, issuers } = context;
    this.#crls = new IssuerCrls(context);
    this.#serials = new SerialRevocations(context);
    this.#trustSecrets = new TrustSecrets(context, this.#crls);
    const { publishingTo, laggards } = this.#trustSecrets;
    this.laggards = laggards;
    // Not after each run, since the issuer may be the one that waits, and its write may have failed.
    cluster.secrets.onUpdate(({ key }) => {
      if (publishingTo(key).length > 0) context.trust.changed(objectRef(kinds.Secret, refOf(key)));
    });
    this.watches = [
      primary(cluster.issuers),
      ...[issuers.stale, issuers.changed, context.podSigners].map((signal) => watch(signal, 'due', (ref) => [ref])),
      watch(cluster.claims, 'due', (key) => [...cluster.reading(key), ...publishingTo(key)]),
      watch(cluster.secrets, 'live', ({ key, source }) => source !== 'first-list' && cluster.reading(key)),
      watch(
        cluster.secrets,
        'live',
        ({ key, source }) => source !== 'first-list' && cluster.reading(firstOfFurther(key) ?? ''),
      ),
      watch(cluster.secrets, 'live', ({ key, source }) => {
        const publishers = source === 'change' ? publishingTo(key) : [];
        if (publishers.length > 0) cluster.writer.contention.touched(key);
        return publishers;
      }),
    ];
  }

  lane(ref: ObjectRef): Lane | undefined {
    return this.context.issuance.lane(ref) && { name: `asking ${refId(ref)}`, workers: 1 };
  }

  async reconcile(ref: ObjectRef): Promise<Next> {
    const { cluster, issuers, remotes, clock } = this.context;
    let opened = await issuers.open(ref);
    const remote = cluster.remoteDriverOf(ref) !== undefined;
    if (remote && (await remotes.askIfDue(ref))) opened = await issuers.open(ref);
    const { issuer, blocker, signer, until, unrecorded, laggards } = opened;
    if (!issuer) {
      this.#trustSecrets.forget(ref);
      this.#serials.forget(ref);
      remotes.sweep();
      return { idle: 'deleted' };
    }
    // What it depends on changed while its server was being asked.
    if (blocker?.reason === 'Connecting') return { wakeAt: clock.now() };

    const serialsAt = await this.#serials.answer(issuer, opened);
    if (serialsAt <= clock.now()) return { wakeAt: serialsAt };
    const published = await this.#trustSecrets.keep(issuer, opened);
    const filling = await this.#crls.filling(opened);
    const pods = await this.#forPods(opened);
    const {
      answer,
      askAt = Infinity,
      fields,
    } = remote ? remotes.viewOf(ref) : { answer: signer?.offline ? byHand : undefined, fields: {} };
    const now = clock.now();
    const [keeper] = cluster.writing(cluster.caSecretOf(issuer) ?? '').map(({ metadata }) => keyOf(metadata));
    const view = {
      blocker: blocker ?? signer?.down,
      authority: signer?.authority,
      answer,
      until,
      keeper,
      laggards,
      crlBy: published.crlBy,
    };
    const outcome = issuerOutcome(view, now);
    await report(this.context, cluster.issuers, issuer, {
      ...outcome,
      conditions: {
        ...outcome.conditions,
        Published: published.condition,
        ...pods,
        RevocationsFilling: filling,
        Recorded: unrecorded && { ...unrecorded, holds: false },
      },
      fields: { ...outcome.fields, ...fields },
    });
    // Nothing tells of entries that expire.
    const times = [until, askAt, serialsAt, ...published.times, filling ? now + hour : Infinity];
    times.push(pods.SignsPods?.until ?? Infinity);
    if (times.some((time) => time <= now)) return { wakeAt: now };
    return nextWake([...times, 'wakeAt' in outcome.next ? outcome.next.wakeAt : undefined], now);
  }

  async #forPods(opened: OpenIssuer): Promise<SignerConditions> {
    const settings = podSettingsOf(opened.issuer);
    if (settings) return this.context.podSigners.of(opened, settings);
    if (!specOf(opened.issuer)?.podCertificates) return {};
    return { SignsPods: { ...warning('InvalidSpec', `spec.podCertificates ${onlyClusterWide}`), holds: false } };
  }
}
