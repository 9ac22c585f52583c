import type { Command } from 'commander';
import { certManagerKinds } from '../api/cert-manager.ts';
import { kinds } from '../api/kinds.ts';
import { trustBundleKind } from '../api/trust-manager.ts';
import { asOurs } from '../compat/cert-manager/translate.ts';
import type { Homes } from '../core/references.ts';
import { ingressKinds, ownersOf } from '../features/ingresses/plan.ts';
import { injectables } from '../features/injection/injectables.ts';
import { workloadKinds } from '../features/restarts/workload.ts';
import { explainIngress } from '../reports/explain-ingress.ts';
import { Explainer, type Explanation } from '../reports/explanation.ts';
import { standingIn } from '../reports/survey.ts';
import { describeRef, type ApiObject } from '../runtime/refs.ts';
import { keyOf, type Kind } from '../runtime/store.ts';
import { withExamples } from './examples.ts';
import {
  findCertificate,
  homesOf,
  openTarget,
  refIn,
  withHome,
  withTarget,
  type Target,
  type TargetOptions,
} from './target.ts';
import { print, wrap } from './terminal.ts';

const withStatus: Kind[] = [
  ...[kinds, certManagerKinds].flatMap(({ Issuer, ClusterIssuer }) => [Issuer, ClusterIssuer]),
  kinds.CertificateTree,
  kinds.Bundle,
  kinds.KeyProvider,
  trustBundleKind,
];
const otherKinds = [...ingressKinds, ...withStatus, ...workloadKinds, ...injectables.map(({ kind }) => kind)];

/** KIND/NAME, or the bare name of an Ingress or a Gateway. */
async function findOther(
  target: Target,
  written: string,
): Promise<{ kind: Kind; object: ApiObject } | Error | undefined> {
  const [prefix = '', ...rest] = written.split('/');
  const named = otherKinds.filter(
    ({ kind, plural }) => rest.length > 0 && [kind.toLowerCase(), plural].includes(prefix.toLowerCase()),
  );
  const ref = refIn(target, named.length > 0 ? rest.join('/') : written);
  for (const kind of named.length > 0 ? named : ingressKinds) {
    const object = ref && (await target.get(kind, kind.namespaced ? ref : { name: ref.name }).catch(() => undefined));
    if (object) return { kind, object };
  }
  return (
    named[0] &&
    new Error(
      `${named[0].kind} ${ref && named[0].namespaced ? keyOf(ref) : rest.join('/')} does not exist, or may not be read. Check the name, and -n.`,
    )
  );
}

async function explanations(target: Target, written: string, homes: Homes): Promise<Explanation[]> {
  const now = Date.now();
  const explainer = new Explainer(target, homes, now);
  const certificate = await findCertificate(target, written).catch((error: Error) => error);
  if (!(certificate instanceof Error)) {
    const found = await explainer.explain(certificate);
    return [
      {
        ...found,
        chain: [...ownersOf(certificate).map((owner) => `${describeRef(owner)} asks for it.`), ...found.chain],
      },
    ];
  }
  if (/^certificates?\//i.test(written)) return explanations(target, written.replace(/^\w+\//, ''), homes);
  const other = (await findOther(target, written)) ?? certificate;
  if (other instanceof Error) throw other;
  const { kind, object } = other;
  if (ingressKinds.includes(kind)) return explainIngress(target, object, homes, now);
  const { namespace = 'default', name } = object.metadata;
  const standing = (await standingIn(target.list.bind(target), { namespace, now })).filter(
    (one) => one.kind === kind.kind && one.name === name,
  );
  return [await explainer.explainOther(asOurs(object), standing, withStatus.includes(kind))];
}

async function explain(name: string, options: TargetOptions, command: Command): Promise<void> {
  const target = await openTarget(options);
  const manifest = target.errors().join(' ');
  for (const [index, one] of (await explanations(target, name, homesOf(command))).entries()) {
    const { chain, cause, cure, next, operator, warnings = [], well } = one;
    const fields = [
      ...Object.entries({ Cause: cause, Cure: cure, Next: next, Operator: operator, Manifest: manifest }),
      ...warnings.map((text) => ['Warning', text] as const),
    ];
    print([
      ...(index > 0 ? [''] : []),
      ...chain.flatMap((link, depth) => wrap(link, depth > 0 ? `${' '.repeat(2 * Math.min(depth - 1, 12))}└ ` : '')),
      '',
      ...fields.flatMap(([label, text]) => (text ? wrap(text, `${label}:`.padEnd(10)) : [])),
    ]);
    if (!well) process.exitCode = 1;
  }
}

export function addExplain(program: Command): void {
  const command = withHome(
    withTarget(
      program
        .command('explain')
        .description('say why a Certificate is not Ready or will not renew, and what happens next'),
    ),
  )
    .argument('<name>', 'the Certificate, or KIND/NAME of an Ingress, a Gateway, or anything else that "status" names')
    .action(explain);
  withExamples(
    command,
    'perennial explain api -n shop',
    'perennial explain ingress/web -n shop',
    'perennial explain web --out certs',
  );
}
