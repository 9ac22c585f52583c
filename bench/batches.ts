/** Namespaces that each hold a CA and a batch of Certificates, which wait for an operator. */
import { startCluster } from '../test/support/cluster.ts';
import { certificate, kindOf, kinds, pki } from '../test/support/manifests.ts';
import { command, start as startProgram, until } from '../test/support/processes.ts';
import { follow, inParallel, isReady, patient, peakMiB, processorSeconds, timed } from './measure.ts';

export async function startBatches() {
  const cluster = await startCluster();
  const createAll = (objects) => inParallel(objects, (object) => cluster.store.create(kindOf(object), object));

  /** `build` is the command that serves the namespace. `keeper` gives the `objects` and the `spec` for a root's key elsewhere. */
  async function prepare(count, spec, build = command, keeper = undefined) {
    const namespace = await cluster.namespace();
    const certificates = await follow(cluster.store, kinds.Certificate, namespace);
    const start = async () => {
      const flags = ['--log-format', 'text', '--kubeconfig', cluster.operatorKubeconfig, '--namespace', namespace];
      const operator = startProgram(process.execPath, [build, 'run', ...flags]);
      await until(() => operator.output.includes('Watching'), patient);
      return operator;
    };
    const add = (name) =>
      createAll([certificate(`${namespace}/${name}`)]).then(() => certificates.all([name], isReady));
    const first = await start();
    const emptyMemory = peakMiB(first);
    const kept = await keeper?.(namespace);
    await createAll(kept?.objects ?? []);
    await createAll(pki({ duration: '30d', rotation: { stageFor: '0' }, ...kept?.spec }, namespace));
    await add('sample');
    await first.stop();
    const names = Array.from({ length: count }, (_, index) => `leaf-${index}`);
    await createAll(names.map((name) => certificate(`${namespace}/${name}`, spec)));

    /** Both times include the start of the process and its first lists. */
    async function issue(meanwhile) {
      let operator;
      const time = await timed(async () => {
        operator = await start();
        await meanwhile?.();
        await certificates.all(names, isReady);
      });
      const memory = peakMiB(operator);
      const processorMs = (1000 * processorSeconds(operator)) / count;
      await operator.stop();
      return { time, memory, processorMs };
    }
    /** For a batch that has no further use. */
    const issueAndStop = () => issue().finally(certificates.stop);
    return { namespace, names, certificates, emptyMemory, start, add, issue, issueAndStop };
  }

  async function counted(job) {
    const before = await cluster.requests();
    return { ...(await job()), writes: (await cluster.requests()) - before };
  }
  return { cluster, prepare, counted };
}
