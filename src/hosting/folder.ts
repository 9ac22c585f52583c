import { existsSync } from 'node:fs';
import { certManagerKinds } from '../api/cert-manager.ts';
import { minute } from '../api/time.ts';
import { trustBundleKind } from '../api/trust-manager.ts';
import { withGroup } from '../core/references.ts';
import { holdsCA, readCurrent } from '../core/secret/current.ts';
import { applyDeclared, declaredKey, madeAt } from '../core/secret/declared.ts';
import { conditionOf, isReady } from '../core/status/conditions.ts';
import { validate } from '../features/validate.ts';
import { createOperator, type Operator } from '../operator.ts';
import { RealClock, sleep, steadyClock } from '../runtime/clock.ts';
import { logProxies } from '../runtime/net/proxy.ts';
import { refTo, type ApiObject } from '../runtime/refs.ts';
import type { FileAccess } from '../stores/directory/access.ts';
import { Folder } from '../stores/directory/folder.ts';
import type { SecretRules } from '../stores/directory/secret-rules.ts';
import type { Hosting } from './hosting.ts';

const rules: SecretRules = { applyDeclared, declaredKey, madeAt, holdsCA: (secret) => holdsCA(readCurrent(secret)) };

const failures = [
  'IssuanceFailed',
  'ProviderFailed',
  'ProviderNotReady',
  'WriteFailed',
  'RateLimited',
  'RevocationFailed',
];

/** An order takes seconds or minutes, and ends in a certificate or a failure, so `--once` sees it through. So with a provider that is busy. */
const isOrdering = ({ cluster, queue, providers }: Operator): boolean =>
  queue.failing === 0 &&
  (providers.busy ||
    cluster.certificates.values().some((one) => conditionOf(one, 'Issuing')?.reason === 'OrderPending'));

/** Whether it is not Ready, or has just failed to renew. */
function faultsOf(object: ApiObject): string[] {
  const name = withGroup(refTo(object));
  const [issuing, published] = [conditionOf(object, 'Issuing'), conditionOf(object, 'Published')];
  if (!isReady(object)) return [`${name} is not Ready. ${conditionOf(object, 'Ready')?.message ?? ''}`.trim()];
  if (published?.status === 'False') return [`${name}: ${published.message}`];
  return issuing && failures.includes(issuing.reason) ? [`${name}: ${issuing.message}`] : [];
}

export interface FolderOptions extends FileAccess {
  dir: string;
  out: string;
  clusterResourceNamespace: string;
  once?: boolean;
  onChange?: string;
  onChangeTimeout?: number;
}

/** Returns whether all is well, which only `once` can deny. */
export async function runOnFolder(options: FolderOptions, hosting: Hosting): Promise<boolean> {
  const { log, signal } = hosting;
  const { dir, out, owner, keyMode, onChange: command, onChangeTimeout: timeLimit = minute } = options;
  if (!existsSync(dir)) throw new Error(`--dir ${dir} does not exist. Pass the folder that holds your manifests.`);
  logProxies(log);
  const onChange = command === undefined ? undefined : { command, timeLimit };
  const configured = await hosting.configure();
  const served = [
    ...(configured.certManager ? Object.values(certManagerKinds) : []),
    ...(configured.trustManager ? [trustBundleKind] : []),
  ];
  const clock = new RealClock();
  const folder = await Folder.open({
    served,
    dir,
    out,
    owner,
    keyMode,
    onChange,
    once: options.once,
    validate,
    rules,
    clock,
    log,
  });
  const { clusterResourceNamespace } = options;
  const operator = createOperator({ ...configured, store: folder.store, out, log, clusterResourceNamespace });
  // However the process ends, it leaves no lock, no old key and no running command behind.
  const close = (): void => folder.close();
  process.once('exit', close);
  signal.addEventListener('abort', () => void operator.stop());
  try {
    await hosting.created?.(
      operator,
      () => true,
      () => folder.onChangeFault,
    );
    if (!signal.aborted) await operator.start();
    hosting.ready?.();
    if (!options.once) {
      log.info(`Following ${dir}, and writing to ${out}.`);
      await folder.follow(() => operator.settled(), signal);
      return true;
    }
    await operator.settled();
    if (!signal.aborted && folder.store.applyDeferred()) await operator.settled();
    for (const steady = steadyClock(); isOrdering(operator) && !signal.aborted; await operator.settled())
      await sleep(steady, 100, signal);
    let announced = true;
    // Servers are probed after they have been told.
    await operator.served.lookNow(() => {
      const announcing = folder.announce(signal).then((done) => (announced = done));
      operator.queue.hold(announcing.catch(() => undefined));
      return announcing;
    });
    await operator.settled();
    await operator.stop();
    announced = (await folder.announce(signal)) && announced;
    const faults = operator.cluster.declared().flatMap(faultsOf);
    for (const fault of faults) log.error(fault);
    return announced && faults.length + folder.errors.length + operator.queue.failing === 0;
  } finally {
    await operator.stop();
    process.off('exit', close);
    close();
  }
}
