/** Asks an external issuer through a CertificateRequest, and reads what that says. */
import type { Reason } from '../../api/reasons.ts';
import { minute } from '../../api/time.ts';
import { externalApproval, holds, isFinished, issuerOf, tellRequest } from '../../cluster/cert-manager/requests.ts';
import { fromBase64 } from '../../core/secret/current.ts';
import { conditionOf } from '../../core/status/conditions.ts';
import { Fault } from '../../issuers/fault.ts';
import type { Issued, Pending } from '../../issuers/issuer.ts';
import { withoutCure } from '../../pki/cert-blocks.ts';
import { readCertFile, type Cert } from '../../pki/cert.ts';
import { shortened } from '../../runtime/messages.ts';
import { describeRef, sameRef, type ApiObject, type ObjectRef } from '../../runtime/refs.ts';
import { failedWith } from '../../runtime/store.ts';
import type { Context } from '../feature.ts';

const wordsIn = (request: ApiObject, type: string): string =>
  shortened(conditionOf(request, type)?.message ?? '', 1000);

function replyIn(request: ApiObject, name: string): Issued {
  const read = (field: 'certificate' | 'ca'): Cert[] => {
    const { certs, fault } = readCertFile(fromBase64((request.status as Partial<Record<string, string>>)[field]));
    if (!fault) return certs.filter((cert) => cert !== undefined);
    throw new Fault('BadReply', `status.${field} of ${name} ${withoutCure(fault)}`, { final: true });
  };
  const [issued, ...chain] = read('certificate');
  if (!issued) throw new Fault('BadReply', `${name} is Ready, and has no PEM in status.certificate.`, { final: true });
  return { issued, chain, roots: read('ca') };
}

function failureIn(request: ApiObject, name: string): Fault | undefined {
  const over = (reason: Reason, message: string): Fault => new Fault(reason, message, { final: true });
  if (holds(request, 'Denied'))
    return over('RequestDenied', `An approver denied ${name}: ${wordsIn(request, 'Denied')}`);
  if (holds(request, 'InvalidRequest'))
    return over('IssuanceFailed', `${name} is invalid: ${wordsIn(request, 'InvalidRequest')}`);
  return isFinished(request) && !holds(request, 'Ready')
    ? over('IssuanceFailed', `${name} failed: ${wordsIn(request, 'Ready')}`)
    : undefined;
}

/** Returns the sentence that says why it is not approved. */
async function approve(context: Context, request: ApiObject, issuer: ObjectRef): Promise<string | undefined> {
  const right = await context.issuers.external.mayApprove(issuer);
  if (right !== true) return right;
  try {
    return (await tellRequest(context, request, [externalApproval])).length > 0 ? undefined : '';
  } catch (error) {
    if (!failedWith(error, 'Refused')) throw error;
    return `Perennial's own approval was refused: ${error.message}`;
  }
}

/** `request` is whole. Throws a final fault if it will never be answered. */
export async function answerTo(
  context: Context,
  request: ApiObject,
  issuer: ObjectRef,
  mayApprove: boolean,
): Promise<Issued | Pending> {
  const { namespace = '', name: bare, generation = 1 } = request.metadata;
  const name = `CertificateRequest ${bare}`;
  // Whoever may write requests may have put another in its place, for an issuer of their own.
  if (!sameRef(issuerOf(request), issuer) || generation > 1)
    throw new Fault('BadReply', `${name} is not as it was made. A new one will be.`, { final: true });
  const failure = failureIn(request, name);
  if (failure) throw failure;
  if (holds(request, 'Ready')) return replyIn(request, name);

  const wait = (reason: Reason, message: string): Pending => ({
    pending: { reason, message: message.trim(), state: '', wakeAt: context.clock.now() + minute },
  });
  const isHeard = conditionOf(request, 'Ready') !== undefined;
  if (!isHeard && !(await context.issuers.external.kindOf(issuer)))
    return wait(
      'IssuerNotReady',
      `${name} waits, but the cluster has no kind ${issuer.kind} in ${issuer.group}. Install that issuer, or correct spec.issuerRef.`,
    );
  let why = holds(request, 'Approved') ? undefined : '';
  if (why !== undefined && mayApprove) why = await approve(context, request, issuer);
  if (why !== undefined)
    return wait(
      'ApprovalPending',
      `${name} waits for approval. Look at the approver, or run "cmctl approve -n ${namespace} ${bare}". ${why}`,
    );
  const words = isHeard ? `: ${wordsIn(request, 'Ready')}` : ', which has not answered yet.';
  return wait('OrderPending', `${name} waits for ${describeRef({ ...issuer, namespace: undefined })}${words}`);
}
