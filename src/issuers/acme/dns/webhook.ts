/** A webhook solver: an aggregated API that takes cert-manager's ChallengePayload. */
import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import type { Dns01 } from '../../../api/acme.ts';
import { objectName } from '../../../api/fields.ts';
import { StoreError } from '../../../runtime/store.ts';
import { mayUseAmbient } from '../../credentials.ts';
import { Fault } from '../../fault.ts';
import { longestTimer } from '../../settings.ts';
import type { DnsProvider, ProviderContext } from './provider.ts';
import type { TxtValue } from './resolver.ts';

type Config = NonNullable<Dns01['webhook']>;

const payload = z.object({
  response: z.object({
    success: z.boolean().optional(),
    status: z.object({ message: z.string().optional() }).nullish(),
  }),
});
const secretKey = z.object({ name: objectName, key: z.string().optional() });

/** A solver makes several calls of its own, and some wait for their service. */
const callsPerRequest = 3;

function faultOf(error: unknown, { groupName, solverName }: Config): unknown {
  if (!(error instanceof StoreError)) return error;
  const { code, message } = error;
  const service = `the APIService v1alpha1.${groupName}`;
  if (code === 'NotFound') {
    const cure = `Check webhook.groupName and solverName, and that ${service} exists.`;
    return new Fault('ServerRefused', `The cluster has no solver ${solverName} in the group ${groupName}. ${cure}`);
  }
  if (message.includes('cannot create resource')) {
    const cure = `Grant that: add ${groupName} to the chart's value dns01Webhooks.`;
    return new Fault('ServerRefused', `The operator may not "create" ${solverName} in the group ${groupName}. ${cure}`);
  }
  const words = `The solver ${solverName} did not take the request (${message}). Check ${service}, and the solver's log.`;
  return new Fault(code === 'Unavailable' ? 'ServerUnreachable' : 'ServerRefused', words);
}

/** A solver's error may quote the credentials that its config holds or names. */
async function concealCredentials(config: unknown, context: ProviderContext): Promise<void> {
  for (const [field, inner] of Object.entries(typeof config === 'object' ? (config ?? {}) : {})) {
    const { data: ref } = secretKey.safeParse(inner);
    if (ref && /secret|ref$/i.test(field)) await context.credential(field, ref).catch(() => undefined);
    else if (typeof inner !== 'string') await concealCredentials(inner, context);
    else if (/(token|password|secret|api_?key)$/i.test(field)) context.conceal(inner);
  }
}

export function open(config: Config, context: ProviderContext): DnsProvider {
  const { groupName, solverName } = config;
  const ask = async (action: 'Present' | 'CleanUp', { name, value }: TxtValue, dnsName: string): Promise<void> => {
    if (!context.post) {
      if (action === 'CleanUp') return;
      throw new Fault('InvalidSpec', 'dns01.webhook needs a cluster. On a folder, use another DNS provider.');
    }
    const request = {
      uid: randomUUID(),
      action,
      type: 'dns-01',
      dnsName,
      key: value,
      resolvedFQDN: `${name}.`,
      resolvedZone: `${await context.resolver.zoneOf(name)}.`,
      resourceNamespace: context.namespace,
      allowAmbientCredentials: mayUseAmbient(context),
      config: config.config,
    };
    const body = { apiVersion: 'webhook.acme.cert-manager.io/v1alpha1', kind: 'ChallengePayload', request };
    const limits = { timeout: Math.min(callsPerRequest * context.timeout, longestTimer), signal: context.signal };
    const reply = await context.post(`${groupName}/v1alpha1/${solverName}`, body, limits).catch((error: unknown) => {
      throw faultOf(error, config);
    });
    const { response } = payload.safeParse(reply).data ?? {};
    if (!response)
      throw new Fault('BadReply', `The reply from ${groupName} is not a solver's. Check webhook.groupName.`);
    if (response.success) return;
    await concealCredentials(config.config, context);
    const words = response.status?.message || 'it does not say why';
    throw new Fault('ServerRefused', `The solver ${solverName} failed: ${words}`);
  };
  return { add: (txt, domain) => ask('Present', txt, domain), remove: (txt, domain) => ask('CleanUp', txt, domain) };
}
