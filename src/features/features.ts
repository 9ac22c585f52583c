import { warning } from '../api/reasons.ts';
import type { StandbySettings } from '../cluster/cert-manager/standby.ts';
import type { TrustSettings } from '../compat/trust-manager/translate.ts';
import type { Controller } from '../runtime/reconcile.ts';
import { BundleController } from './bundles/controller.ts';
import { CertificateController } from './certificates/controller.ts';
import type { Context, Feature } from './feature.ts';
import { IngressController } from './ingresses/controller.ts';
import type { DefaultIssuer } from './ingresses/plan.ts';
import { InjectionController } from './injection/controller.ts';
import { IssuerController } from './issuers/controller.ts';
import { KeyProviderController } from './key-providers/controller.ts';
import { ProbeController } from './probes/controller.ts';
import type { ProbeSettings } from './probes/prober.ts';
import { defaultRestarts, RestartController, type RestartSettings } from './restarts/controller.ts';
import { RequestController } from './signing-requests/controller.ts';
import { CsrController } from './signing-requests/csrs.ts';
import { TreeController } from './trees/controller.ts';

export interface FeatureOptions {
  restarts?: Partial<RestartSettings> | false;
  probes?: ProbeSettings | false;
  bundles?: boolean;
  /** Serves trust-manager's Bundles too. */
  trustManager?: TrustSettings & Partial<Omit<StandbySettings, 'leaseNamespace'>>;
  injection?: boolean;
  /** The annotations on Ingresses and Gateways. */
  ingresses?: boolean;
  podCertificates?: boolean;
  approveRequests?: boolean;
  /** Certificates and issuers of cert-manager's sign nothing that an approver has not seen. */
  requestApproval?: boolean;
  defaultIssuer?: DefaultIssuer;
  /** As PEM. */
  apiServerCa?: string;
}

/** When the store is down, every job fails, and a few say as much as all. */
const mostFailing = 50;

/** An error may be what keeps the status from being written. */
function warnOfErrors({ queue, standing }: Context, features: Controller[]): void {
  queue.troubled.onUpdate(({ controller, ref, message }) => {
    const topic = `work ${features.indexOf(controller)}`;
    if (message === undefined) return standing.end(ref, topic);
    if (standing.all.filter(({ reason }) => reason === 'WorkFailing').length >= mostFailing) return;
    const object = { apiVersion: ref.group ? `${ref.group}/v1` : 'v1', kind: ref.kind, metadata: ref };
    standing.raise(object, topic, warning('WorkFailing', `The work on it keeps failing: ${message}`));
  });
}

function connect({ queue, trust }: Context, feature: Feature): Feature {
  for (const subscribe of feature.watches) subscribe((ref, priority) => queue.add(feature, ref, priority));
  if (feature.laggards) trust.addGate(feature.laggards);
  return feature;
}

/** Those whose code takes no memory unless they are asked for. */
export async function loadFeatures(context: Context, options: FeatureOptions): Promise<Feature[]> {
  const loaded = options.podCertificates ? (await import('./pod-certificates/features.ts')).podFeatures(context) : [];
  return loaded.map((feature) => connect(context, feature));
}

export function startFeatures(context: Context, options: FeatureOptions): Feature[] {
  const { cluster, queue, trust } = context;
  const { approveRequests: approve = true, requestApproval: ask = false } = options;
  const features: Feature[] = [
    new CertificateController(context, { ask, approve }),
    new IssuerController(context),
    new TreeController(context),
    new KeyProviderController(context),
    options.probes !== false && new ProbeController(context, options.probes ?? { addresses: false }),
    (options.bundles !== false || !!options.trustManager) &&
      new BundleController(context, options.bundles !== false, options.trustManager),
    options.injection !== false && new InjectionController(context, options.apiServerCa),
    options.ingresses !== false && new IngressController(context, options.defaultIssuer ?? {}),
    options.restarts !== false && new RestartController(context, { ...defaultRestarts, ...options.restarts }),
    cluster.standby !== undefined && new RequestController(context, cluster.standby, approve),
    cluster.standby !== undefined &&
      context.access !== undefined &&
      new CsrController(context, cluster.standby, context.access),
  ].filter((feature) => feature !== false);

  for (const feature of features) connect(context, feature);
  queue.ran.onUpdate((ref) => trust.changed(ref));
  warnOfErrors(context, features);
  return features;
}
