/** One JSON Schema for editors. It holds our kinds to their fields, and lets every other kind through. */
import { crds } from '../src/api/crds.ts';
import { durationPattern } from '../src/api/time.ts';

/** A CRD leaves unknown fields to kubectl, and durations to CEL. */
const forEditors = (schema) =>
  JSON.parse(JSON.stringify(schema), (_, part) => {
    if (typeof (part?.type ?? part?.description) !== 'string' || Array.isArray(part)) return part;
    const isDuration = part['x-kubernetes-validations']?.[0].rule.includes(durationPattern);
    const plain = Object.fromEntries(Object.entries(part).filter(([keyword]) => !keyword.startsWith('x-')));
    return {
      ...plain,
      ...(part.properties && { additionalProperties: false }),
      ...(isDuration && { pattern: durationPattern }),
    };
  });

export const editorSchema = () => ({
  $schema: 'http://json-schema.org/draft-07/schema#',
  title: 'Perennial manifests',
  allOf: crds().map(({ spec: { group, names, versions } }) => {
    const { description, properties } = versions[0].schema.openAPIV3Schema;
    const identity = { apiVersion: { const: `${group}/v1` }, kind: { const: names.kind } };
    return {
      if: { type: 'object', required: Object.keys(identity), properties: identity },
      then: {
        type: 'object',
        description,
        required: ['metadata', 'spec'],
        properties: { spec: forEditors(properties.spec) },
      },
    };
  }),
});
