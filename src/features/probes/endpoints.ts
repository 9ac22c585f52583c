import { objectName } from '../../api/fields.ts';
import type { ObjectRef } from '../../runtime/refs.ts';
import { listAll, type Kind, type Ref, type Store } from '../../runtime/store.ts';

/** Finds the Pods behind a Service. A tenant can write any address into an EndpointSlice, so each is held against its Pod. */

const core = (kind: string, plural: string): Kind => ({ apiVersion: 'v1', kind, plural, namespaced: true });
const [serviceKind, podKind] = [core('Service', 'services'), core('Pod', 'pods')];
const sliceKind: Kind = { ...core('EndpointSlice', 'endpointslices'), apiVersion: 'discovery.k8s.io/v1' };

export type Server = { server: string } & ({ host: string; port: number } | { fault: string; refused?: boolean });

interface Port {
  name?: string;
  port?: number;
  protocol?: string;
}

interface Slice {
  ports?: Port[] | null;
  endpoints?: { addresses?: string[]; conditions?: { ready?: boolean }; targetRef?: Partial<ObjectRef> }[] | null;
}

const mostEndpoints = 1000;
const isTcp = ({ protocol = 'TCP' }: Port): boolean => protocol === 'TCP';

async function hasAddress(store: Store, pod: Ref, address: string): Promise<boolean> {
  if (!objectName.safeParse(pod.name).success) return false;
  const status = ((await store.get(podKind, pod))?.status ?? {}) as {
    phase?: string;
    podIP?: string;
    podIPs?: { ip: string }[];
  };
  // One that has ended still shows the address that another may have by now.
  if (status.phase === 'Succeeded' || status.phase === 'Failed') return false;
  return status.podIP === address || (status.podIPs ?? []).some(({ ip }) => ip === address);
}

/** With `anywhere`, an endpoint that is no Pod of this namespace counts too. */
export async function serversBehind(store: Store, ref: Ref, port: number, anywhere: boolean): Promise<Server[]> {
  const { namespace, name } = ref;
  const none = (fault: string, refused = false): Server[] => [{ server: `Service ${name}`, fault, refused }];
  const slices: Slice[] = [];
  const label = { key: 'kubernetes.io/service-name', present: true, value: name };
  const [service] = await Promise.all([
    store.get(serviceKind, ref),
    listAll(store, sliceKind, { namespace, label }, (slice) => slices.push(slice as Slice)),
  ]);
  if (!service && slices.length === 0) return none('does not exist. Create it, or correct the probe.');
  const declared = ((service?.spec as Slice | undefined)?.ports ?? []).find((one) => isTcp(one) && one.port === port);
  const isMeant = (one: Port): boolean =>
    isTcp(one) && (declared ? (one.name ?? '') === (declared.name ?? '') : one.port === port);
  const ready = slices.flatMap(({ ports, endpoints }) => {
    const target = ports?.find(isMeant)?.port;
    return (endpoints ?? []).flatMap(({ addresses: [host] = [], conditions, targetRef }) =>
      host && target && conditions?.ready !== false ? [{ host, port: target, targetRef }] : [],
    );
  });
  if (ready.length > mostEndpoints) return none(`has over ${mostEndpoints} endpoints. Probe a smaller one.`, true);
  if (ready.length === 0)
    return none(declared ? 'has no ready endpoint. Check its Pods.' : `has no port ${port}. Correct the probe.`);

  const servers = new Map<string, Server>();
  for (const { targetRef: { kind, name: pod = '', namespace: home = namespace } = {}, ...to } of ready) {
    const where = `${to.host.includes(':') ? `[${to.host}]` : to.host}:${to.port}`;
    const isOwn =
      kind === podKind.kind && home === namespace && (await hasAddress(store, { namespace, name: pod }, to.host));
    if (isOwn || anywhere) servers.set(where, { server: isOwn ? `Pod ${pod} (${where})` : where, ...to });
  }
  if (servers.size > 0) return [...servers.values()].sort((a, b) => (a.server < b.server ? -1 : 1));
  return none(
    'has no ready endpoint that is a Pod of this namespace. To probe others, start the operator with --probe-addresses.',
  );
}
