import { certManagerKinds } from '../api/cert-manager.ts';
import { group, kinds } from '../api/kinds.ts';
import { describeProblem } from '../api/problems.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import type { Homes } from '../core/references.ts';
import { gatewayKind, ownersOf, parentOf, planIngress, spellingOf, withIssuerOf } from '../features/ingresses/plan.ts';
import { misspeltOn } from '../features/ingresses/spelling.ts';
import { describeRef, refTo, sameRef, type ApiObject } from '../runtime/refs.ts';
import { keyOf, unlessGone } from '../runtime/store.ts';
import { causeAndCure, Explainer, type Explanation } from './explanation.ts';
import type { Reader } from './reader.ts';
import { standingIn } from './survey.ts';

/** The way from an Ingress or a Gateway to its Certificates. */

const made = (text: string, rest: Explanation): Explanation => ({ ...rest, chain: [text, ...rest.chain] });

/** One for each of its Certificates, and one for what is wrong with itself. */
export async function explainIngress(
  reader: Reader,
  written: ApiObject,
  homes: Homes,
  now: number,
): Promise<Explanation[]> {
  const parent = parentOf(written);
  const ingress = parent ? withIssuerOf(await reader.get(gatewayKind, parent), written) : written;
  const { namespace } = ingress.metadata;
  const [name, spelling] = [describeRef(refTo(ingress)), spellingOf(ingress)];
  const fault = (state: string, message: string): Explanation => ({
    ...{ chain: [`${name} ${state}.`], ...causeAndCure(message), well: false },
    next: 'It is looked at again as soon as it changes.',
  });
  const misspelt = misspeltOn(ingress).map((problem) =>
    fault('has an annotation that is not read', describeProblem(problem)),
  );
  if (!spelling) {
    const message = `No annotation names an issuer. Add ${group}/issuer or ${group}/cluster-issuer.`;
    return misspelt.length > 0 ? misspelt : [fault('asks for no certificate', message)];
  }
  // Which issuer is the default, only the operator knows.
  const { specs, faults } = planIngress(ingress, spelling, { name: 'default' });
  const results = [...misspelt, ...faults.map((message) => fault('lacks a certificate', message))];
  const kind = spelling === group ? kinds.Certificate : certManagerKinds.Certificate;
  for (const secretName of specs?.keys() ?? []) {
    const found = await reader.get(kind, { namespace, name: secretName }).catch(unlessGone);
    const label = `Certificate ${keyOf({ namespace, name: secretName })}`;
    const flag = spelling === group ? '--ingress-annotations' : '--serve-cert-manager';
    if (!found) {
      const standing = (await standingIn(reader.list.bind(reader), { namespace, now }).catch(() => [])).find(
        (one) => one.kind === ingress.kind && one.name === ingress.metadata.name,
      );
      results.push(
        fault(
          `lacks ${label}`,
          standing?.message ?? `No operator has made it. Start "perennial run" with ${flag}, or look at its log.`,
        ),
      );
    } else if (!ownersOf(found).some((owner) => sameRef(owner, refTo(ingress)))) {
      results.push(
        fault(
          `cannot make ${label}`,
          `That exists and is not this ${ingress.kind}'s. Delete it, or choose another Secret.`,
        ),
      );
    } else
      results.push(
        made(`${name} asks for Secret ${secretName}.`, await new Explainer(reader, homes, now).explain(asOurs(found))),
      );
  }
  return results;
}
