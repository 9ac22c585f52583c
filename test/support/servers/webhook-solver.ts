/** A stand-in for a webhook solver, which a real API server aggregates. */
import { toYaml } from '../manifests.ts';
import { until } from '../processes.ts';
import { json, serve } from './stub.ts';

export const solverGroup = 'acme.example.test';

/**
 * Its solver "exact" changes one value. "whole" overwrites and deletes the whole record, as many real ones do. `records`
 * has the values by name, and `refusal`, while it is set, is what each solver fails with.
 */
export async function startWebhookSolver(cluster) {
  const groupVersion = `${solverGroup}/v1alpha1`;
  const solvers = ['exact', 'whole'];
  const stub = await serve(
    ({ method, path, body }) => {
      const reply = (object, status) => json(object, status, { 'content-type': 'application/json' });
      const { pathname } = new URL(path, stub.url);
      if (pathname === `/apis/${groupVersion}`) {
        const resource = { singularName: '', namespaced: false, kind: 'ChallengePayload', verbs: ['create'] };
        const resources = solvers.map((name) => ({ ...resource, name }));
        return reply({ kind: 'APIResourceList', apiVersion: 'v1', groupVersion, resources });
      }
      const solver = solvers.find((name) => pathname === `/apis/${groupVersion}/${name}`);
      if (method !== 'POST' || !solver) return { status: 404, body: '404 page not found' };
      const payload = JSON.parse(body);
      const { uid, action, key, resolvedFQDN } = payload.request;
      if (stub.refusal) {
        const status = { status: 'Failed', message: stub.refusal };
        return reply({ ...payload, response: { uid, success: false, status } }, 201);
      }
      const name = resolvedFQDN.slice(0, -1);
      const kept = solver === 'exact' ? (stub.records.get(name) ?? []).filter((value) => value !== key) : [];
      stub.records.set(name, action === 'Present' ? [...kept, key] : kept);
      return reply({ ...payload, response: { uid, success: true } }, 201);
    },
    { tls: true },
  );
  stub.records = new Map();

  const service = { namespace: 'default', name: 'solver' };
  const spec = { group: solverGroup, version: 'v1alpha1', groupPriorityMinimum: 1000, versionPriority: 15 };
  const objects = [
    { apiVersion: 'v1', kind: 'Service', metadata: service, spec: { type: 'ExternalName', externalName: '127.0.0.1' } },
    {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: `v1alpha1.${solverGroup}` },
      spec: { ...spec, insecureSkipTLSVerify: true, service: { ...service, port: Number(new URL(stub.url).port) } },
    },
  ];
  const { code, stderr } = await cluster.kubectl(['apply', '-f', '-'], toYaml(objects));
  if (code !== 0) throw new Error(stderr);
  await until(() => cluster.store.discover(groupVersion), { every: 100 });
  return stub;
}
