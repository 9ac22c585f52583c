/** The parts of a CA's replies that we read. Whatever ends up in a URL, a path or a status is bounded here. */
import * as z from 'zod';
import { mostNames } from '../../api/certificate.ts';
import { endsInLink } from '../../api/words.ts';

export const url = z
  .string()
  .max(2048)
  .regex(/^https?:\/\/[!-~]+$/)
  .refine((text) => URL.canParse(text));

const word = z.string().regex(/^[-\w]{1,40}$/);
const identifier = z.object({ type: word, value: z.string().max(255) });

const subproblem = z.object({
  type: z.string().optional(),
  detail: z.string().optional(),
  instance: z.string().optional(),
  identifier: identifier.optional(),
});
export const problem = subproblem
  .extend({ subproblems: z.array(subproblem).nullish() })
  .refine(({ type, detail }) => type ?? detail);
export type Problem = z.infer<typeof problem>;

export const problemCode = ({ type = '' }: Problem): string => type.replace('urn:ietf:params:acme:error:', '');

export function describeProblem(found: Problem): string {
  const code = problemCode(found);
  const visit = code === 'userActionRequired' && found.instance ? ` See ${found.instance}` : '';
  const own = [found.identifier?.value, code, found.detail].filter(Boolean).join(': ') + visit;
  const details = (found.subproblems ?? []).slice(0, 5).map(describeProblem);
  return details.reduce((text, detail) => `${text}${endsInLink(text) ? ' ' : ''}; ${detail}`, own);
}

export const directory = z.object({
  newNonce: url,
  newAccount: url,
  newOrder: url,
  revokeCert: url.optional(),
  renewalInfo: url.optional(),
  meta: z
    .object({ externalAccountRequired: z.boolean().optional(), profiles: z.record(z.string(), z.unknown()).optional() })
    .nullish(),
});
export type Directory = z.infer<typeof directory>;

export const account = z.object({ status: word, contact: z.array(z.string()).nullish() });

export const order = z.object({
  status: z.enum(['pending', 'ready', 'processing', 'valid', 'invalid']),
  authorizations: z.array(url).max(mostNames + 1),
  finalize: url,
  certificate: url.optional().catch(undefined),
  error: problem.optional().catch(undefined),
});
export type Order = z.infer<typeof order>;

/** A CA that validates before it replies tells the outcome here. */
export const challengeReply = z.object({ error: problem.optional().catch(undefined) });

export const authorization = z.object({
  status: word,
  identifier,
  wildcard: z.boolean().optional(),
  challenges: z
    .array(
      z.object({
        type: z.string(),
        url,
        status: word.optional(),
        token: z
          .string()
          .regex(/^[-\w]{1,200}$/)
          .optional()
          .catch(undefined),
        error: problem.optional().catch(undefined),
      }),
    )
    .nullish(),
});
export type Authorization = z.infer<typeof authorization>;

export const renewalInfo = z.object({
  suggestedWindow: z.object({ start: z.string().transform(Date.parse), end: z.string().transform(Date.parse) }),
  explanationURL: url.optional().catch(undefined),
});
