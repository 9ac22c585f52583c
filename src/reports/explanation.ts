/** Follows the chain of causes from a Certificate to the first one. */
import * as z from 'zod';
import { certManagerKinds, isTheirs, realReference, unmarked } from '../api/cert-manager.ts';
import { kinds } from '../api/kinds.ts';
import { didYouMean, suggest } from '../api/problems.ts';
import { iso, minute } from '../api/time.ts';
import { caSecretKeyOf, issuerKeyOf, secretKeyOf, type Certificate, type Homes } from '../core/references.ts';
import { readCurrent, type Secret } from '../core/secret/current.ts';
import { readJson } from '../core/secret/record.ts';
import { conditionOf, isReady } from '../core/status/conditions.ts';
import { orderSecretOf, readOrderBook } from '../features/certificates/order-book.ts';
import { isKeyOf } from '../pki/chain.ts';
import { leaseKind } from '../runtime/leader.ts';
import { keyOf, refOf, type Kind, type Ref, type Resource } from '../runtime/store.ts';
import { faultOf, holdOn, missedTime, relative, rotationOf, shownKey, type Remark } from './health.ts';
import { asOurs, issuersIn, type Reader } from './reader.ts';

export interface Explanation {
  /** From the Certificate down to the object at fault. */
  chain: string[];
  cause?: string;
  cure?: string;
  next: string;
  /** It is Ready, and nothing stands in the way of its renewal. */
  well: boolean;
  /** Whether an operator is running, if that is in doubt. */
  operator?: string;
}

/** A message ends with its cure, which starts with one of these. */
const advice =
  /(?<=[.?] )(?=(?:Add|Ask|Change|Check|Choose|Correct|Create|Decrypt|Delete|Did|Fill|Give|If|Issue it|Make|Move|Put|Remove|Rename|Replace|Restore|Say|Set|Shorten|Split|Start|Stop|Store|To|Use|Wait|Write)\b)/;
/** For the messages that are a server's words, or a wait. */
const cures: Partial<Record<string, string>> = {
  ServerUnreachable: 'Start the server, or correct its address in the issuer.',
  ServerUntrusted: "Put the server's root into the issuer's caBundle.",
  ServerRefused: "Correct the issuer, or the server's settings for it.",
  IssuanceFailed: 'Mend what the issuer objects to. An edit of the Certificate or the issuer retries at once.',
  WriteFailed: 'Give the operator the permission or the room that it lacks.',
  OrderPending: 'None, if it ends soon. Otherwise check that the proof can be seen from outside.',
  RateLimited: 'Wait. Asking again sooner would not help.',
  Paused: 'Remove the annotation perennial.dev/paused.',
};
const startOperator = 'Start "perennial run", or look at its Pods and their log.';

/** The part of a stored ACME order that tells where its proofs are. It is not checked, and is only shown. */
const order = z.object({
  began: z.number(),
  challenges: z.array(z.object({ name: z.string(), record: z.string().optional() })).default([]),
});

export class Explainer {
  readonly #chain: string[] = [];
  readonly #seen = new Set<string>();

  constructor(
    private readonly reader: Reader,
    private readonly homes: Homes,
    private readonly now: number,
  ) {}

  async explain(certificate: Certificate): Promise<Explanation> {
    const found = await this.#certificate(certificate);
    const operator = found.cure === startOperator ? undefined : await this.#absence(certificate);
    return { ...found, chain: this.#chain, operator };
  }

  /** Absent if it may not be read, and null if it does not exist. */
  #get(kind: Kind, ref: Ref): Promise<Resource | null | undefined> {
    return this.reader.get(kind, ref).then(
      (object) => object ?? null,
      () => undefined,
    );
  }

  #at(time: string): string {
    return `${time} (${relative(time, this.now)})`;
  }

  #end({ reason, message }: Remark, object: Certificate | undefined, hint?: string): Omit<Explanation, 'chain'> {
    const [cause = '', ...cure] = message.replace(/ The next try is at \S+$/, '').split(advice);
    const time = object?.status?.nextAttemptTime;
    const waits = ['OrderPending', 'Connecting', 'Staged', 'ChainFull', 'CANotYetValid', 'NotYetValid'].includes(
      reason,
    );
    return {
      cause: cause.trim(),
      cure: [hint, cure.join('') || cures[reason]].filter(Boolean).join(' ') || undefined,
      next: time
        ? `It is tried again at ${this.#at(time)}.`
        : waits
          ? 'It goes on by itself.'
          : 'It is tried again as soon as that changes.',
      well: false,
    };
  }

  #unattended(sign: string): Omit<Explanation, 'chain'> {
    return {
      cause: `No operator seems to be serving it: ${sign}`,
      cure: startOperator,
      next: 'It is handled as soon as one runs.',
      well: false,
    };
  }

  /** What an operator would have dealt with by now. */
  #neglect(object: Certificate, secret?: Secret | null): string | undefined {
    const ready = conditionOf(object, 'Ready');
    if (!ready || ready.observedGeneration !== object.metadata.generation)
      return 'its present spec has not been handled.';
    const missed = missedTime(object, this.now);
    if (missed) return `it was due at ${this.#at(missed)}.`;
    if (!isReady(object)) return undefined;
    if (faultOf(object, this.now)) return `it expired at ${this.#at(object.status?.notAfter ?? '')}.`;
    if (secret === undefined) return undefined;
    const { leaf, key } = readCurrent(secret ?? undefined);
    return leaf && key && isKeyOf(key, leaf)
      ? undefined
      : `its Secret is ${secret ? 'damaged' : 'gone'}, and has not been repaired.`;
  }

  async #certificate(certificate: Certificate): Promise<Omit<Explanation, 'chain'>> {
    const { metadata, status = {} } = certificate;
    const [name, secretKey] = [`Certificate ${shownKey(metadata)}`, secretKeyOf(certificate)];
    const [fault, blocker] = [faultOf(certificate, this.now), holdOn(certificate)];
    const neglect = this.#neglect(
      certificate,
      isReady(certificate) ? await this.#get(kinds.Secret, refOf(secretKey)) : undefined,
    );
    const state = fault
      ? 'is not Ready'
      : neglect
        ? 'is not as its status says'
        : blocker
          ? 'is Ready, and its next issue is held up'
          : 'is Ready';
    this.#seen.add(keyOf(metadata));
    this.#chain.push(
      `${name} ${state}${neglect || !(blocker ?? fault) ? '' : ` (${(blocker ?? fault)?.reason ?? ''})`}.`,
    );
    if (neglect) return this.#unattended(neglect);

    const remark = blocker ?? fault;
    if (!remark) {
      const renewal = status.renewalTime
        ? `It is renewed at ${this.#at(status.renewalTime)}`
        : 'Its renewal is disabled';
      const expiry = `expires at ${this.#at(status.notAfter ?? '')}.`;
      const rotation = rotationOf(certificate);
      return {
        well: true,
        next:
          rotation?.reason === 'Staged'
            ? `${rotation.message} It ${expiry}`
            : `${renewal}, and ${expiry} ${rotation?.message ?? ''}`.trim(),
      };
    }
    if (['IssuerNotFound', 'IssuerNotReady', 'IssuerExpiring'].includes(remark.reason))
      return this.#issuer(certificate, remark);
    if (remark.reason === 'OrderPending') await this.#order(metadata, remark);
    else if (/^Secret|CAKey|WriteFailed/.test(remark.reason))
      this.#chain.push(`Secret ${secretKey} cannot be written.`);
    else if (/Failed|RateLimited|Denied|Refused/.test(remark.reason))
      this.#chain.push(`${issuerName(issuerKeyOf(certificate))} does not sign it.`);
    return { ...this.#end(remark, certificate), well: !fault && ['Staged', 'ChainFull'].includes(remark.reason) };
  }

  async #order(certificate: Ref, { message }: Remark): Promise<void> {
    const secret = await this.#get(kinds.Secret, orderSecretOf(certificate));
    const state = readJson(order, secret ? readOrderBook(secret).current?.state.replace(/^\w+ /, '') : undefined);
    this.#chain.push(`Its order${state ? `, placed at ${this.#at(iso(state.began))},` : ''} is not complete.`);
    const { name, record } = state?.challenges.find((challenge) => message.includes(` ${challenge.name}`)) ?? {};
    if (name)
      this.#chain.push(
        record ? `The DNS record ${record} has to prove ${name}.` : `An answer over HTTP has to prove ${name}.`,
      );
  }

  async #issuer(certificate: Certificate, remark: Remark): Promise<Omit<Explanation, 'chain'>> {
    const key = issuerKeyOf(certificate);
    const issuers = await issuersIn(this.reader, certificate.metadata.namespace);
    const issuer = issuers.get(key);
    if (!issuer || remark.reason === 'IssuerNotFound') {
      this.#chain.push(`${issuerName(key)} ${remark.reason === 'IssuerNotFound' ? 'is not there' : 'cannot sign'}.`);
      return this.#end(
        remark,
        undefined,
        remark.reason === 'IssuerNotFound' ? otherIssuer(key, [...issuers.keys()]) : undefined,
      );
    }
    const fault = remark.reason === 'IssuerExpiring' ? remark : (faultOf(issuer, this.now) ?? remark);
    this.#chain.push(
      `${issuerName(key)} ${fault === remark && remark.reason === 'IssuerExpiring' ? 'cannot give it more time' : `is not Ready (${fault.reason})`}.`,
    );
    const neglect = this.#neglect(issuer);
    if (neglect) return this.#unattended(neglect);

    const secretKey = caSecretKeyOf(issuer, this.homes);
    if (secretKey)
      this.#chain.push(`Secret ${secretKey} ${fault.reason === 'CASecretMissing' ? 'should hold' : 'holds'} its CA.`);
    const lists = [kinds.Certificate, certManagerKinds.Certificate].map(async (kind) =>
      secretKey ? this.reader.list(kind, refOf(secretKey).namespace).catch(() => []) : [],
    );
    const keeper = (await Promise.all(lists))
      .flat()
      .map(asOurs)
      .find((other) => secretKeyOf(other) === secretKey);
    if (!keeper || this.#seen.has(keyOf(keeper.metadata))) return this.#end(fault, issuer);
    const above = await this.#certificate(keeper);
    return above.well ? { ...this.#end(fault, issuer), ...(fault === remark && { next: above.next }) } : above;
  }

  async #absence({ metadata }: Certificate): Promise<string | undefined> {
    if (this.reader.isLocked)
      return (await this.reader.isLocked())
        ? undefined
        : 'None is running on this folder, so nothing happens until one does.';
    const homes = [metadata.namespace, this.homes.clusterResourceNamespace];
    const leases = (
      await Promise.all(homes.map((namespace) => this.#get(leaseKind, { namespace, name: 'perennial' })))
    ).filter((lease) => !!lease);
    const held = ({ spec }: Resource): boolean => {
      const { holderIdentity, renewTime = '' } = (spec ?? {}) as Partial<Record<string, string>>;
      return !!holderIdentity && this.now < Date.parse(renewTime) + minute;
    };
    return leases.length === 0 || leases.some(held)
      ? undefined
      : 'Nobody holds the Lease, so none is running, unless it runs without --leader-elect.';
  }
}

const issuerName = (key: string): string =>
  `${refOf(key).namespace ? 'Issuer' : 'ClusterIssuer'} ${shownKey(refOf(key))}`;

/** The issuer that a reference which leads nowhere may have meant. */
export function otherIssuer(key: string, known: string[]): string | undefined {
  const { name, namespace } = refOf(key);
  const namesake = known.map(refOf).find((other) => unmarked(other.name) === unmarked(name) && keyOf(other) !== key);
  if (!namesake)
    return didYouMean(
      suggest(
        name,
        known.map(refOf).flatMap((other) => (other.namespace === namespace ? [other.name] : [])),
      )?.replace(/@.*/, ''),
    );
  const { apiVersion } = realReference(kinds.Issuer, namesake.name);
  const group = isTheirs(namesake.name) === isTheirs(name) ? '' : `, group: ${apiVersion.replace(/\/.*/, '')}`;
  return `For the one of that name, write issuerRef: {name: ${unmarked(name)}, kind: ${namesake.namespace ? 'Issuer' : 'ClusterIssuer'}${group}}.`;
}
