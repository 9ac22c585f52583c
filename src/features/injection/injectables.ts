/** Where an object has a `caBundle`. */
import type { Fields, Kind, Resource } from '../../runtime/store.ts';

const kindOf = (apiVersion: string, kind: string): Kind => ({
  apiVersion,
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced: false,
});

interface ClientConfig {
  caBundle?: string;
}

interface Injectable {
  kind: Kind;
  /** What each place holds now, or why the object has no place. */
  read(object: Resource): (string | undefined)[] | string;
  /** A merge patch that changes nothing else. */
  patch(object: Resource, caBundle: string): Fields;
}

const webhooksOf = ({ webhooks }: Resource): { clientConfig?: ClientConfig }[] => (webhooks as [] | undefined) ?? [];

const webhooks = (kind: string): Injectable => ({
  kind: kindOf('admissionregistration.k8s.io/v1', kind),
  read: (object) => webhooksOf(object).map(({ clientConfig }) => clientConfig?.caBundle),
  // A merge patch replaces a whole list, so the rest of it is sent back as it was read, under the resourceVersion.
  patch: (object, caBundle) => ({
    webhooks: webhooksOf(object).map((webhook) => ({
      ...webhook,
      clientConfig: { ...webhook.clientConfig, caBundle },
    })),
  }),
});

export const injectables: Injectable[] = [
  webhooks('ValidatingWebhookConfiguration'),
  webhooks('MutatingWebhookConfiguration'),
  {
    kind: kindOf('apiextensions.k8s.io/v1', 'CustomResourceDefinition'),
    read({ spec }) {
      const config = (spec as { conversion?: { webhook?: { clientConfig?: ClientConfig } } }).conversion?.webhook
        ?.clientConfig;
      // Charts annotate all their CRDs, also those that convert nothing.
      return config ? [config.caBundle] : [];
    },
    patch: (_, caBundle) => ({ spec: { conversion: { webhook: { clientConfig: { caBundle } } } } }),
  },
  {
    kind: kindOf('apiregistration.k8s.io/v1', 'APIService'),
    read({ spec }) {
      const { caBundle, service, insecureSkipTLSVerify } = spec as ClientConfig & Fields;
      if (insecureSkipTLSVerify) return 'spec.insecureSkipTLSVerify rules a caBundle out. Remove it.';
      return service ? [caBundle] : 'It has no spec.service, so it takes no caBundle. Remove the annotation.';
    },
    patch: (_, caBundle) => ({ spec: { caBundle } }),
  },
];
