import * as z from 'zod';
import { cel, duration, namespaceName } from './fields.ts';
import { group } from './kinds.ts';
import { day, hour, parseDuration, second } from './time.ts';

/** The API server takes no Pod certificate that is shorter. */
export const shortestForPods = hour;

export const podCertificates = z
  .strictObject({
    trustDomain: z
      .string()
      .max(255)
      .regex(/^[-a-z0-9_]+(\.[-a-z0-9_]+)*$/, {
        error: 'is not a trust domain. Write it in lower case, with no scheme, port or path, as in "example.org".',
      })
      .describe('A Pod gets the name spiffe://TRUST_DOMAIN/ns/NAMESPACE/sa/ACCOUNT.'),
    namespaces: z
      .array(namespaceName)
      .max(1000)
      .describe('Whose Pods are served. Default: every namespace.')
      .optional(),
    duration: duration(
      "The lifetime, an hour or more. A volume's maxExpirationSeconds shortens it. Default: 24h.",
      shortestForPods / second,
    ).optional(),
  })
  .meta({
    description:
      'For a ClusterIssuer with ca: it signs for Pods, as the signer perennial.dev/NAME, and refuses everyone else a CA or a URI in the trust domain. The policy does not apply to Pods.',
    ...cel([
      "!has(self.duration) || !self.duration.matches('^[0-5]?[0-9]m$')",
      'duration is too short. Write "1h" or more.',
    ]),
  });
export type PodCertificates = z.infer<typeof podCertificates>;

export const onlyClusterWide = `is only for a ClusterIssuer of ${group}. Move it to one, or remove it.`;

export const podDuration = ({ duration }: PodCertificates): number => parseDuration(duration) ?? day;

export const signerNameOf = (clusterIssuer: string): string => `${group}/${clusterIssuer}`;
