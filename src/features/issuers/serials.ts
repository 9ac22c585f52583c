import { requestAnnotation, revocationReasonIn } from '../../api/annotations.ts';
import { warning, type Diagnostic } from '../../api/reasons.ts';
import { minute, second } from '../../api/time.ts';
import { firstFew } from '../../api/words.ts';
import { secretKeyOf, specOf, withGroup, type Certificate } from '../../core/references.ts';
import {
  answered,
  noSerials,
  readSerial,
  serialRequests,
  type SerialRequest,
} from '../../core/revocation/by-serial.ts';
import { signerIn } from '../../core/revocation/earlier.ts';
import { serialId } from '../../core/revocation/list.ts';
import { certsIn } from '../../core/secret/current.ts';
import { readRecord, type Note } from '../../core/secret/record.ts';
import { logIssuance } from '../../issuance/issuance-log.ts';
import type { OpenIssuer } from '../../issuance/open-issuers.ts';
import { Fault } from '../../issuers/fault.ts';
import type { Signer } from '../../issuers/issuer.ts';
import { describeCert, type Cert } from '../../pki/cert.ts';
import { signed } from '../../pki/chain.ts';
import { doubling } from '../../runtime/clock.ts';
import { messageOf } from '../../runtime/log.ts';
import { RefMap, refTo, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import { failedWith } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';

/** `revoke --serial`: whoever may patch an issuer may revoke anything that it has signed. */

/** An object's annotations are limited in size. */
const mostAnswers = 20;

/** The Certificate that has or had it. Tenants can write these records, so they never stop a revocation. */
function knownAs(
  { cluster }: Context,
  issuer: ObjectRef,
  serial: string,
): { certificate: Certificate; note?: Note; leaf?: Cert }[] {
  return cluster.signedBy(issuer).flatMap((certificate) => {
    const secret = cluster.secrets.cached(secretKeyOf(certificate));
    const { signed: last, earlier = [] } = readRecord(secret) ?? {};
    const note = [last, ...earlier].find((one) => one && serialId(one.serial) === serialId(serial));
    const leaf = !last || note === last ? certsIn(secret, 'tls.crt')[0] : undefined;
    const isCurrent = leaf && serialId(leaf.serialNumber) === serialId(serial);
    return (note ?? isCurrent) ? { certificate, note, leaf: isCurrent ? leaf : undefined } : [];
  });
}

/** A Certificate within the issuer's reach that has it now, from another CA. */
function heldElsewhere(
  { cluster }: Context,
  { namespace }: ObjectRef,
  ca: Cert,
  serial: string,
): Certificate | undefined {
  return cluster.certificates.values().find((one) => {
    const isNear = (namespace ?? one.metadata.namespace) === one.metadata.namespace;
    const [leaf] =
      isNear && serialId(one.status?.serialNumber ?? '') === serialId(serial)
        ? certsIn(cluster.secrets.cached(secretKeyOf(one)), 'tls.crt')
        : [];
    return leaf && !signed(ca, leaf);
  });
}

/** A revoked certificate must not go on being served. Returns what to say of that. */
async function replace({ cluster, clock }: Context, certificate: Certificate, reason: string): Promise<string> {
  const name = withGroup(refTo(certificate));
  const metadata = {
    annotations: { [requestAnnotation('revoke')]: `${new Date(clock.now()).toISOString()} ${reason}` },
  };
  try {
    await cluster.certificates.for(certificate).patch(certificate, { metadata });
    return `${name} has it, and is reissued with a new key.`;
  } catch (error) {
    if (!failedWith(error, 'Refused')) throw error;
    return `${name} still has it. Run "perennial revoke" for that.`;
  }
}

/** Throws if it is worth another try. */
async function revokeSerial(
  context: Context,
  { ref, issuer }: OpenIssuer,
  signer: Signer,
  request: SerialRequest,
): Promise<Diagnostic> {
  const [serial, reason] = [readSerial(request.serial), revocationReasonIn(request.asked) ?? 'unspecified'];
  const not = (why: string): Diagnostic =>
    warning('NotRevoked', `The serial number ${request.serial} was not revoked. ${why}`);
  const { authority, crlSigners } = signer;
  if (!serial) return not('Write it in hex.');
  if (!signer.revokeSerial || !authority) return not(noSerials);
  if ([...authority.path, ...authority.roots].some((cert) => serialId(cert.serialNumber) === serialId(serial)))
    return not(
      'It is that of this CA, or of one above it. Revoke an intermediate by its name, and rotate a root with --compromised.',
    );
  const known = knownAs(context, ref, serial);
  try {
    await signer.revokeSerial({
      leaf: { serialNumber: serial, notAfter: authority.signer.notAfter },
      reason,
      authority,
    });
  } catch (error) {
    if (error instanceof Fault && error.outlook.final) return not(error.message);
    throw error;
  }
  if (crlSigners && known.length > 0 && known.every(({ note }) => note?.signer && note.signer !== signerIn(signer)))
    return not(
      'An earlier CA signed it, and that key is gone. To end trust in that CA, rotate the root with --compromised.',
    );
  const other = crlSigners && known.length === 0 && heldElsewhere(context, ref, authority.signer, serial);
  if (other) return not(`${withGroup(refTo(other))} has it, from another CA. Run "perennial revoke" for that.`);
  const leaf = known[0]?.leaf ?? { serialNumber: serial, notAfter: known[0]?.note?.until };
  logIssuance(context.log, 'revoked', leaf, { issuer: ref, requester: ref, reason });
  const isUnknown = crlSigners && known.length === 0;
  const said = [
    isUnknown
      ? `No Certificate knows of the serial number ${serial}. It was put on the CRL of ${describeCert(authority.signer)} (${reason}), which revokes it only if the present key signed it.`
      : `The serial number ${serial} was revoked (${reason}).`,
  ];
  if (isUnknown && serial.length !== 32)
    said.push('Those that Perennial signs have 32 hex digits, so check what was pasted.');
  if (crlSigners && !specOf(issuer)?.trustSecretName)
    said.push('The issuer publishes a CRL only once it has a trustSecretName.');
  for (const { certificate } of known.filter((one) => one.leaf)) said.push(await replace(context, certificate, reason));
  return { reason: 'Revoked', message: said.join(' ') };
}

export class SerialRevocations {
  readonly #failures = new RefMap<{ count: number; retryAt: number }>();

  constructor(private readonly context: Context) {}

  forget(ref: ObjectRef): void {
    this.#failures.delete(ref);
    this.context.standing.end(ref, 'serials');
  }

  /** Answers the open requests. Returns when to come back, which is at once if it has written to the issuer. */
  async answer(issuer: ApiObject, opened: OpenIssuer): Promise<number> {
    const { cluster, events, standing, clock, signal } = this.context;
    const { ref, signer } = opened;
    const requests = serialRequests(issuer);
    const open = requests.filter(({ answer }) => answer === undefined).slice(0, mostAnswers);
    if (open.length === 0) this.forget(ref);
    if (open.length === 0 || !signer) return Infinity;
    const { count = 0, retryAt = 0 } = this.#failures.get(ref) ?? {};
    if (clock.now() < retryAt) return retryAt;
    try {
      const results = await Promise.all(
        open.map(async (one) => [one, await revokeSerial(this.context, opened, signer, one)] as const),
      );
      const old = requests
        .filter(({ answer }) => answer)
        .sort((a, b) => (a.asked < b.asked ? 1 : -1))
        .slice(mostAnswers);
      const annotations = {
        ...Object.fromEntries(old.map(({ annotation }) => [annotation, null])),
        ...Object.fromEntries(results.map(([one, result]) => [one.annotation, answered(one, result)])),
      };
      await cluster.issuers.for(issuer).patch(issuer, { metadata: { annotations } });
      for (const [, result] of results) events.record(issuer, result);
      return clock.now();
    } catch (error) {
      if (signal.aborted || failedWith(error, 'Conflict', 'NotFound')) throw error;
      const message = `${firstFew(open.map(({ serial }) => serial))} is not revoked yet, and is tried again: ${messageOf(error)}`;
      standing.raise(issuer, 'serials', warning('RevocationFailed', message));
      return this.#failures.set(ref, {
        count: count + 1,
        retryAt: clock.now() + doubling(count + 1, second, 5 * minute),
      }).retryAt;
    }
  }
}
