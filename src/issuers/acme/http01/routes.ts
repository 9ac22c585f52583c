/** The temporary objects that lead a challenge from an Ingress or a Gateway to the responder. */
import { hash } from 'node:crypto';
import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import type { Http01 } from '../../../api/acme.ts';
import { group } from '../../../api/kinds.ts';
import { ownerReference } from '../../../core/secret/claim.ts';
import { normalise } from '../../../pki/names.ts';
import { failedWith, StoreError } from '../../../runtime/store.ts';
import type { Fields, Kind, Metadata, Ref, Resource, Store } from '../../../runtime/store.ts';
import { takingTurns } from '../../../runtime/turns.ts';
import type { ActiveChallenge } from '../state.ts';
import { challengePath, type Responder } from './responder.ts';

const kindOf = (apiVersion: string, kind: string, plural: string): Kind => ({
  apiVersion,
  kind,
  plural,
  namespaced: true,
});
const service = kindOf('v1', 'Service', 'services');
const endpointSlice = kindOf('discovery.k8s.io/v1', 'EndpointSlice', 'endpointslices');
const ingress = kindOf('networking.k8s.io/v1', 'Ingress', 'ingresses');
const httpRoute = kindOf('gateway.networking.k8s.io/v1', 'HTTPRoute', 'httproutes');

/** Says which process the objects lead to, so that a new leader knows to make them again. */
const targetAnnotation = `${group}/http01-address`;

interface Rule {
  host?: string;
  http?: { paths: { backend?: { service?: { name?: string } } }[] };
}

const nameOf = ({ order, token }: ActiveChallenge): string =>
  `perennial-acme-${hash('sha256', order + token).slice(0, 12)}`;
const hostOf = ({ name }: ActiveChallenge): string | undefined => (isIP(name) ? undefined : name);

/**
 * The Pod that has this address, as the downward API tells it. Load balancers that send straight to Pods skip an endpoint
 * without these fields. An address that merely leads to the operator is no Pod's.
 */
function podAt(address: string): { targetRef: Ref & { kind: 'Pod' }; nodeName?: string } | undefined {
  const { POD_IP: ip = '', POD_NAME: name, POD_NAMESPACE: namespace, NODE_NAME: nodeName } = process.env;
  if (!name || !namespace || (normalise.ip(ip) ?? ip) !== normalise.ip(address)) return undefined;
  return { targetRef: { kind: 'Pod', namespace, name }, nodeName: nodeName || undefined };
}

export class Routes {
  /** Edits of the users' own Ingresses take turns, or the names of one order would conflict with each other. */
  readonly #inTurn = takingTurns();

  constructor(
    private readonly store: Store,
    private readonly responder: Responder,
  ) {}

  async open(challenge: ActiveChallenge): Promise<void> {
    const { ingress: viaIngress, gatewayHTTPRoute: viaGateway } = challenge.solver.http01 ?? {};
    const config = viaIngress ?? viaGateway;
    if (!config) return;
    await this.#backend(challenge, config.serviceType);
    if (viaGateway) await this.#httpRoute(challenge, viaGateway);
    else if (viaIngress?.name) await this.#edit(challenge, viaIngress.name, true);
    else if (viaIngress) await this.#ingress(challenge, viaIngress);
  }

  async close(challenge: ActiveChallenge): Promise<void> {
    const { ingress: viaIngress, gatewayHTTPRoute: viaGateway } = challenge.solver.http01 ?? {};
    if (!viaIngress && !viaGateway) return;
    if (viaIngress?.name) await this.#edit(challenge, viaIngress.name, false);
    const ref = { namespace: challenge.certificate.metadata.namespace, name: nameOf(challenge) };
    const own = [viaGateway && httpRoute, viaIngress && !viaIngress.name && ingress].filter((kind) => !!kind);
    for (const kind of [...own, endpointSlice, service]) await this.store.delete(kind, ref);
  }

  async #backend(challenge: ActiveChallenge, type = 'ClusterIP'): Promise<void> {
    const { host, port } = this.responder.address;
    const ports = [{ name: 'http', port, protocol: 'TCP' }];
    // The API server refuses an endpoint that is loopback, and kube-proxy one that is a name.
    if (!isIP(host) || ipaddr.parse(host).range() === 'loopback') {
      const externalName = isIP(host) === 6 ? 'localhost' : host;
      return this.#ensure(service, challenge, { spec: { type: 'ExternalName', externalName, ports } });
    }
    const addressType = `IPv${isIP(host)}`;
    await this.#ensure(service, challenge, { spec: { type, ports, ipFamilies: [addressType] } });
    const labels = { 'kubernetes.io/service-name': nameOf(challenge), 'endpointslice.kubernetes.io/managed-by': group };
    const endpoints = [{ addresses: [host], conditions: { ready: true }, ...podAt(host) }];
    await this.#ensure(endpointSlice, challenge, { addressType, ports, endpoints }, { labels });
  }

  #path(challenge: ActiveChallenge): NonNullable<Rule['http']>['paths'][number] & Fields {
    const backend = { service: { name: nameOf(challenge), port: { number: this.responder.address.port } } };
    // ingress-nginx refuses a dot in an Exact path.
    return { path: challengePath(challenge.token), pathType: 'ImplementationSpecific', backend };
  }

  #ingress(challenge: ActiveChallenge, config: NonNullable<Http01['ingress']>): Promise<void> {
    const { labels, annotations: extra } = config.ingressTemplate?.metadata ?? {};
    const annotations = {
      // The CA comes from anywhere, whatever the controller allows by default.
      'nginx.ingress.kubernetes.io/whitelist-source-range': '0.0.0.0/0,::/0',
      ...(config.class && { 'kubernetes.io/ingress.class': config.class }),
      ...extra,
    };
    const rules = [{ host: hostOf(challenge), http: { paths: [this.#path(challenge)] } }];
    return this.#ensure(
      ingress,
      challenge,
      { spec: { ingressClassName: config.ingressClassName, rules } },
      { labels, annotations },
    );
  }

  #httpRoute(
    challenge: ActiveChallenge,
    { parentRefs, labels }: NonNullable<Http01['gatewayHTTPRoute']>,
  ): Promise<void> {
    const host = hostOf(challenge);
    const rule = {
      matches: [{ path: { type: 'Exact', value: challengePath(challenge.token) } }],
      backendRefs: [{ name: nameOf(challenge), port: this.responder.address.port }],
    };
    return this.#ensure(
      httpRoute,
      challenge,
      { spec: { parentRefs, hostnames: host && [host], rules: [rule] } },
      { labels },
    );
  }

  /** Adds our path to an Ingress of the user's, ahead of theirs, or takes it out again. */
  #edit(challenge: ActiveChallenge, name: string, adding: boolean): Promise<void> {
    const ref = { namespace: challenge.certificate.metadata.namespace, name };
    const edit = async (): Promise<void> => {
      const found = await this.store.get(ingress, ref);
      if (!found && adding)
        throw new StoreError('Refused', `Ingress ${name} does not exist. Create it, or change http01.ingress.name.`);
      const before = (found?.spec as { rules?: Rule[] } | undefined)?.rules ?? [];
      const rules = before.flatMap((rule): Rule[] => {
        const paths = rule.http?.paths.filter(({ backend }) => backend?.service?.name !== nameOf(challenge));
        if (!paths) return [rule];
        return paths.length > 0 ? [{ ...rule, http: { paths } }] : [];
      });
      const same = rules.find(({ host, http }) => http && host === hostOf(challenge));
      if (adding && same) same.http?.paths.unshift(this.#path(challenge));
      else if (adding) rules.push({ host: hostOf(challenge), http: { paths: [this.#path(challenge)] } });
      if (!found || (!adding && !JSON.stringify(before).includes(nameOf(challenge)))) return;
      await this.store.patch(ingress, ref, {
        metadata: { resourceVersion: found.metadata.resourceVersion },
        spec: { rules },
      });
    };
    return this.#inTurn(edit);
  }

  async #ensure(
    kind: Kind,
    challenge: ActiveChallenge,
    body: Fields,
    extra: Pick<Metadata, 'labels' | 'annotations'> = {},
  ): Promise<void> {
    const { namespace } = challenge.certificate.metadata;
    const { host, port } = this.responder.address;
    // A new Pod may have the address of the last.
    const pod = kind === endpointSlice ? podAt(host)?.targetRef.name : undefined;
    const target = pod ? `${host}:${port} ${pod}` : `${host}:${port}`;
    const metadata: Metadata = {
      namespace,
      name: nameOf(challenge),
      labels: { ...extra.labels, [`${group}/http01-solver`]: 'true' },
      annotations: { ...extra.annotations, [targetAnnotation]: target },
      ownerReferences: [ownerReference(challenge.certificate)],
    };
    const found: Resource | undefined = await this.store.get(kind, metadata);
    if (found?.metadata.annotations?.[targetAnnotation] === target) return;
    if (found) await this.store.delete(kind, found.metadata);
    await this.store.create(kind, { ...body, metadata }).catch((error: unknown) => {
      const noCrd = `The cluster does not serve ${kind.kind} (${kind.apiVersion}). Install its CRD, or use another solver.`;
      throw failedWith(error, 'NotFound') ? new StoreError('Refused', noCrd) : error;
    });
  }
}
