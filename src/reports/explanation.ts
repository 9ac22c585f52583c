/** Follows the chain of causes from a Certificate to the first one. */
import * as z from 'zod';
import { kinds } from '../api/kinds.ts';
import { didYouMean, suggest } from '../api/problems.ts';
import { iso, relative } from '../api/time.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import {
  caSecretKeyOf,
  isExternal,
  issuerRefOf,
  kindOf,
  secretKeyOf,
  type Certificate,
  type Homes,
} from '../core/references.ts';
import { holdsPair, type Secret } from '../core/secret/current.ts';
import { readJson } from '../core/secret/record.ts';
import { conditionOf, isReady } from '../core/status/conditions.ts';
import {
  blockerOf,
  concernsOf,
  faultOf,
  isProblem,
  missedTime,
  onChangeConcern,
  rotationOf,
  type Concern,
  type Remark,
} from '../core/status/health.ts';
import { ownersOf } from '../features/ingresses/plan.ts';
import { findOrder, readOrderBook } from '../issuance/order-book.ts';
import { describeRef, RefMap, refTo, sameRef, type ApiObject, type ObjectRef } from '../runtime/refs.ts';
import { keyOf, refOf, type Kind, type Ref } from '../runtime/store.ts';
import { absenceOf } from './liveness.ts';
import { listed, type Reader } from './reader.ts';
import { diagnosesOf } from './survey.ts';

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
  /** What else `status` says of the objects on its way. */
  warnings?: string[];
}

type Conclusion = Omit<Explanation, 'chain'>;

/** A message ends with its cure, which starts with one of these. */
const startOfCure =
  /(?<=[.?] )(?=(?:Add|Ask|Change|Check|Choose|Correct|Create|Decrypt|Delete|Did|Fill|Fix|Give|If|Issue it|Make|Move|Put|Remove|Rename|Replace|Restore|Resume|Say|See|Set|Shorten|Split|Start|Stop|Store|To|Unseal|Use|Wait|Write)\b)/;
export function causeAndCure(message: string): { cause: string; cure?: string } {
  const [cause = '', ...cure] = message.replace(/ The next try is at \S+$/, '').split(startOfCure);
  return { cause: cause.trim(), cure: cure.join('') || undefined };
}

/** For the messages that are a server's words, or a wait. */
const cures: Partial<Record<string, string>> = {
  ServerUnreachable: 'Start the server, or correct its address in the spec.',
  ServerUntrusted: "Put the server's root into caBundle.",
  ServerRefused: "Correct the spec, or the server's settings for it.",
  IssuanceFailed: 'Fix what the issuer objects to. An edit of the Certificate or the issuer retries at once.',
  WriteFailed: 'Give the operator the permission or the room that it lacks.',
  OrderPending: 'None, if it ends soon. Otherwise check that the challenge can be seen from outside.',
  RequestDenied: "Change the Certificate, or the approver's policy.",
  RateLimited: 'Wait. Asking again sooner would not help.',
  Paused: 'Remove the annotation perennial.dev/paused.',
};
const waits = ['OrderPending', 'ApprovalPending', 'Connecting', 'Staged', 'ChainFull', 'CANotYetValid', 'NotYetValid'];
const startOperator = 'Start "perennial run", or look at its log.';

/** The part of a stored ACME order that tells where its challenges are. It is not checked, and is only shown. */
const order = z.object({
  began: z.number(),
  challenges: z.array(z.object({ name: z.string(), record: z.string().optional() })).default([]),
});

export class Explainer {
  readonly #chain: string[] = [];
  readonly #seen = new RefMap<true>();
  readonly #told = new Set<string>();

  constructor(
    private readonly reader: Reader,
    private readonly homes: Homes,
    private readonly now: number,
  ) {}

  async explain(certificate: Certificate): Promise<Explanation> {
    const found = await this.#certificate(certificate);
    const operator = found.cure === startOperator ? undefined : await this.#absence(certificate);
    const ref = issuerRefOf(certificate);
    const issuer = isExternal(ref) ? undefined : await this.#get(kindOf(ref), ref);
    const others = diagnosesOf([certificate, ...(issuer ? [asOurs(issuer)] : [])], this.now).filter(
      ({ level, reason }) => level === 'warning' && reason !== 'Overdue' && !this.#told.has(reason),
    );
    const hook = this.reader.folder?.onChangeFault();
    const warnings = [
      ...others.map((one) => `${one.kind} ${keyOf(one)}: ${one.message}`),
      ...(hook ? [onChangeConcern(hook).message] : []),
    ];
    if (found.well) this.#chain.push(`${describeRef(ref)} signs it.`, `Secret ${secretKeyOf(certificate)} holds it.`);
    return { ...found, chain: this.#chain, operator, warnings };
  }

  /** For any other kind: the first thing that `status` says of it. */
  async explainOther(object: ApiObject, standing: Concern[], hasStatus: boolean): Promise<Explanation> {
    const [first, ...more] = [...(hasStatus ? concernsOf(object, this.now) : []), ...standing].filter(isProblem);
    const state = first
      ? `${first.level === 'fault' ? 'is not Ready' : 'has a warning'} (${first.reason})`
      : 'has no known problem';
    return {
      ...(first ? this.#end(first, object) : { well: true, next: 'It is looked at again when something changes.' }),
      chain: [`${describeRef(refTo(object))} ${state}.`],
      warnings: more.map(({ message }) => message),
      operator: await this.#absence(object),
    };
  }

  /** Absent if it may not be read, and null if it does not exist. */
  #get(kind: Kind, ref: Ref): Promise<ApiObject | null | undefined> {
    return this.reader.get(kind, ref).then(
      (object) => object ?? null,
      () => undefined,
    );
  }

  #at(time: string): string {
    return `${time} (${relative(time, this.now)})`;
  }

  #end({ reason, message }: Remark, object: Certificate | undefined, hint?: string): Conclusion {
    this.#told.add(reason);
    const { cause, cure } = causeAndCure(message);
    const time = object?.status?.nextAttemptTime;
    const then = waits.includes(reason) ? 'It goes on by itself.' : 'It is tried again as soon as that changes.';
    return {
      cause,
      cure: [hint, cure ?? cures[reason]].filter(Boolean).join(' ') || undefined,
      next: time ? `It is tried again at ${this.#at(time)}.` : then,
      well: false,
    };
  }

  #unattended(sign: string): Conclusion {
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
    if (holdsPair(secret ?? undefined)) return undefined;
    return `its Secret is ${secret ? 'damaged' : 'gone'}, and has not been repaired.`;
  }

  async #certificate(certificate: Certificate): Promise<Conclusion> {
    const [ref, secretKey] = [refTo(certificate), secretKeyOf(certificate)];
    const [fault, blocker] = [faultOf(certificate, this.now), blockerOf(certificate)];
    const secret = isReady(certificate) ? await this.#get(kinds.Secret, refOf(secretKey)) : undefined;
    const neglect = this.#neglect(certificate, secret);
    const [doom, unserved] = ['Renewable', 'Served'].map((type) =>
      [conditionOf(certificate, type)].find((one) => one?.status === 'False'),
    );
    const visit = conditionOf(certificate, 'ImportNeeded') ?? conditionOf(certificate, 'CrlExpiring');
    const isPassing = blocker && !fault && ['Staged', 'ChainFull'].includes(blocker.reason);
    const pressing = fault?.reason === 'Compromised' ? fault : undefined;
    const remark = pressing ?? (isPassing ? doom : undefined) ?? blocker ?? fault ?? doom ?? unserved ?? visit;
    const is = (state: string): unknown => this.#chain.push(`${describeRef(ref)} is ${state}.`);
    this.#seen.set(ref, true);
    if (neglect) {
      is(fault ? 'not Ready' : 'not as its status says');
      return this.#unattended(neglect);
    }
    if (!remark) {
      is('Ready');
      return { well: true, next: this.#outlook(certificate) };
    }

    const { reason } = remark;
    let outlook = remark === doom ? 'its next renewal will fail' : 'its next issue is held up';
    if (remark === visit) outlook = 'needs a visit to its offline CA';
    if (remark === unserved) outlook = 'not what its servers send';
    is(`${fault ? 'not Ready' : `Ready, and ${outlook}`} (${reason})`);
    this.#told.add(reason);
    if (remark === unserved) return { ...this.#end(remark, undefined), next: 'It is probed again at its interval.' };
    if (reason === 'OrderPending' && isExternal(issuerRefOf(certificate)))
      return this.#end(
        remark,
        certificate,
        "None, if it ends soon. Otherwise look at the external issuer's status and log.",
      );
    if (['IssuerNotFound', 'IssuerNotReady', 'IssuerExpiring'].includes(reason))
      return this.#issuer(certificate, remark);
    if (reason.startsWith('Provider')) return this.#provider(certificate, remark);
    if (reason === 'OrderPending') await this.#order(ref, remark);
    else if (/^Secret|CAKey|WriteFailed/.test(reason)) this.#chain.push(`Secret ${secretKey} cannot be written.`);
    else if (/Failed|RateLimited|Denied|Refused/.test(reason))
      this.#chain.push(`${describeRef(issuerRefOf(certificate))} does not sign it.`);
    return { ...this.#end(remark, certificate), well: !fault && ['Staged', 'ChainFull'].includes(reason) };
  }

  #outlook(certificate: Certificate): string {
    const { renewalTime, notAfter = '' } = certificate.status ?? {};
    const [rotation, expiry] = [rotationOf(certificate), `expires at ${this.#at(notAfter)}.`];
    if (rotation?.reason === 'Staged') return `${rotation.message} It ${expiry}`;
    const renewal = renewalTime ? `It is renewed at ${this.#at(renewalTime)}` : 'Its renewal is disabled';
    return `${renewal}, and ${expiry} ${rotation?.message ?? ''}`.trim();
  }

  async #order(certificate: ObjectRef, { message }: Remark): Promise<void> {
    const { secret } = await findOrder(certificate, async (ref) => (await this.#get(kinds.Secret, ref)) ?? undefined);
    const state = readJson(order, secret && readOrderBook(secret).current?.state.replace(/^\w+ /, ''));
    this.#chain.push(`Its order${state ? `, placed at ${this.#at(iso(state.began))},` : ''} is not complete.`);
    const { name, record } = state?.challenges.find((challenge) => message.includes(` ${challenge.name}`)) ?? {};
    if (name) this.#chain.push(`${record ? `The DNS record ${record}` : 'An answer over HTTP'} has to prove ${name}.`);
  }

  async #issuer(certificate: Certificate, remark: Remark): Promise<Conclusion> {
    const ref = issuerRefOf(certificate);
    const issuers = await listed(this.reader, certificate.metadata.namespace, 'Issuer', 'ClusterIssuer');
    const issuer = issuers.find((one) => sameRef(refTo(one), ref));
    const [missing, expiring] = [remark.reason === 'IssuerNotFound', remark.reason === 'IssuerExpiring'];
    if (!issuer || missing) {
      this.#chain.push(`${describeRef(ref)} ${missing ? 'is not there' : 'cannot sign'}.`);
      return this.#end(
        remark,
        undefined,
        missing ? otherIssuer(ref, issuers.map(refTo), ownersOf(certificate).length > 0) : undefined,
      );
    }
    const fault = expiring ? remark : (faultOf(issuer, this.now) ?? remark);
    this.#chain.push(
      `${describeRef(ref)} ${expiring ? 'cannot give it more time' : `is not Ready (${fault.reason})`}.`,
    );
    const neglect = this.#neglect(issuer);
    if (neglect) return this.#unattended(neglect);

    const secretKey = caSecretKeyOf(issuer, this.homes);
    if (fault.reason === 'ProviderNotReady') return this.#provider(issuer, fault);
    if (!secretKey) return this.#end(fault, issuer);
    this.#chain.push(`Secret ${secretKey} ${fault.reason === 'CASecretMissing' ? 'should hold' : 'holds'} its CA.`);
    const neighbours = await listed(this.reader, refOf(secretKey).namespace, 'Certificate');
    const keeper = neighbours.find((other) => secretKeyOf(other) === secretKey);
    if (!keeper || this.#seen.get(refTo(keeper))) return this.#end(fault, issuer);
    const above = await this.#certificate(keeper);
    return above.well ? { ...this.#end(fault, issuer), ...(fault === remark && { next: above.next }) } : above;
  }

  async #provider(object: Certificate, remark: Remark): Promise<Conclusion> {
    const ref = refOf(/KeyProvider (\S+)/.exec(remark.message)?.[1] ?? '');
    const provider = await this.#get(kinds.KeyProvider, ref);
    const fault = provider ? faultOf(provider, this.now) : undefined;
    const state = fault ? `is not Ready (${fault.reason})` : 'is Ready, but has failed at this';
    this.#chain.push(`KeyProvider ${keyOf(ref)} ${provider === null ? 'is not there' : state}.`);
    this.#told.add(remark.reason);
    return provider && fault ? this.#end(fault, provider) : this.#end(remark, object);
  }

  async #absence(object: Certificate): Promise<string | undefined> {
    const absence = await absenceOf(this.reader, { ...object.metadata, homes: this.homes, now: this.now }, [object]);
    return absence && `${absence}, so nothing happens until one runs.`;
  }
}

/** The issuer that a reference which leads nowhere may have meant. */
export function otherIssuer(ref: ObjectRef, known: ObjectRef[], byAnnotation = false): string | undefined {
  const namesake = known.find((other) => other.name === ref.name && !sameRef(other, ref));
  const neighbours = known.filter(({ namespace }) => namespace === ref.namespace).map(({ name }) => name);
  if (!namesake) return didYouMean(suggest(ref.name, neighbours));
  const annotation = `${namesake.group}/${namesake.namespace ? 'issuer' : 'cluster-issuer'}`;
  if (byAnnotation) return `For the one of that name, write the annotation as ${annotation}: ${ref.name}.`;
  const group = namesake.group === ref.group ? '' : `, group: ${namesake.group}`;
  return `For the one of that name, write issuerRef: {name: ${ref.name}, kind: ${namesake.kind}${group}}.`;
}
