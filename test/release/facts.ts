/**
 * A public surface is a list of short facts. Most are offers, such as "values.replicas: integer", and none may go. The rest
 * are demands on the user, such as "Certificate.spec requires secretName", and none may come to what was there before.
 */
const demand = /^(.*?) (?:requires|may be) /;
const bound = /^(.* requires (min|max)\w+) (-?[\d.]+)$/;
const choice = /^(.*?) = /;

const subjectOf = (fact) => fact.replace(/: .*/, '');

function isLooserThanOneOf(fact, released) {
  const [, limit, side, value] = bound.exec(fact) ?? [];
  const before = limit && released.map((one) => bound.exec(one)).find((match) => match?.[1] === limit);
  if (!before) return false;
  return side === 'max' ? Number(value) > Number(before[3]) : Number(value) < Number(before[3]);
}

/** What would break a user of the release. */
export function breaches(released, today) {
  const [then, now, subjects] = [new Set(released), new Set(today), new Set(released.map(subjectOf))];
  const isNowFree = (fact) => {
    const closed = `${choice.exec(fact)?.[1]} requires a choice`;
    return then.has(closed) && !now.has(closed);
  };
  const gone = released.filter((fact) => !now.has(fact) && !demand.test(fact) && !isNowFree(fact));
  const demanded = today.filter(
    (fact) => !then.has(fact) && subjects.has(demand.exec(fact)?.[1]) && !isLooserThanOneOf(fact, released),
  );
  return [...gone.map((fact) => `gone: ${fact}`), ...demanded.map((fact) => `new: ${fact}`)];
}

/** The path and type of every value in some JSON. */
export function shapeOf(value, path) {
  if (Array.isArray(value)) return [`${path}: array`, ...value.flatMap((item) => shapeOf(item, `${path}[]`))];
  if (value === null) return [`${path}: null`];
  if (typeof value !== 'object') return [`${path}: ${typeof value}`];
  return Object.entries(value).flatMap(([field, inner]) => shapeOf(inner, `${path}.${field}`));
}

/** Each field of a JSON Schema, with its types, its choices and its limits. */
export function fieldsOf(schema, path) {
  const { type = [], properties = {}, required = [], items, additionalProperties: values } = schema;
  const bounds = Object.keys(schema).filter((keyword) => /^(min|max)/.test(keyword));
  return [
    ...(schema.type ? [type].flat().map((one) => `${path}: ${one}`) : [path]),
    ...(schema.enum ?? []).map((one) => `${path} = ${one}`),
    ...(schema.enum ? [`${path} requires a choice`] : []),
    // Whether a pattern has become stricter cannot be told from its text.
    ...(schema.pattern ? [`${path} requires a pattern`] : []),
    ...bounds.map((keyword) => `${path} requires ${keyword} ${schema[keyword]}`),
    ...required.map((field) => `${path} requires ${field}`),
    ...(schema['x-kubernetes-preserve-unknown-fields'] ? [`${path} keeps unknown fields`] : []),
    ...Object.entries(properties).flatMap(([field, inner]) => fieldsOf(inner, `${path}.${field}`)),
    ...(items ? fieldsOf(items, `${path}[]`) : []),
    ...(typeof values === 'object' ? fieldsOf(values, `${path}.*`) : []),
  ];
}
