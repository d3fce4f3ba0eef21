// @deepseek-ai/dsh-tools.
const { HarnessError } = require('harness/helpers').llm

class ToolArgsError extends HarnessError {
  constructor(violations) {
    super(`invalid arguments: ${violations.join('; ')}`, 'INVALID_ARGS')
    this.violations = violations
  }
}

// valueSchemaSpecToJsonSchema turns the short form of a schema into JSON Schema.
function valueSchemaSpecToJsonSchema({ required, ...spec }) {
  if (spec.type === 'json') delete spec.type
  if (Array.isArray(required)) spec.required = required
  if (spec.items) spec.items = valueSchemaSpecToJsonSchema(spec.items)
  if (spec.oneOf) spec.oneOf = spec.oneOf.map(valueSchemaSpecToJsonSchema)
  if (spec.properties) {
    const members = Object.entries(spec.properties)
    const needed = members.filter(([, member]) => member.required === true).map(([name]) => name)
    spec.properties = Object.fromEntries(members.map(([name, member]) => [name, valueSchemaSpecToJsonSchema(member)]))
    if (needed.length > 0) spec.required = needed
  }
  return spec
}

const parameterSchemaSpecToJsonSchema = (properties = {}) => valueSchemaSpecToJsonSchema({ type: 'object', properties })
const validateJsonSchemaValue = (schema, value) => [...native.violations(JSON.stringify(schema), JSON.stringify(value) ?? 'null')]
const assertSupportedJsonSchema = schema => void validateJsonSchemaValue(schema, null)

function defineTool(definition) {
  const parameters = parameterSchemaSpecToJsonSchema(definition.parameters)
  const { output } = definition
  return {
    ...definition,
    parameters,
    output: output && { ...output, schema: output.schema && valueSchemaSpecToJsonSchema(output.schema) },
    async execute(args, exec) {
      // The host has checked the arguments of a call that it made.
      const violations = exec?.arguments === args ? [] : validateJsonSchemaValue(parameters, args)
      if (violations.length > 0) throw new ToolArgsError(violations)
      return definition.execute(args, exec)
    },
  }
}

module.exports = {
  defineTool, parameterSchemaSpecToJsonSchema, valueSchemaSpecToJsonSchema, validateJsonSchemaValue, ToolArgsError,
  assertSupportedJsonSchema, assertObjectJsonSchema: assertSupportedJsonSchema,
  validateArgs: (parameters, args) => validateJsonSchemaValue(parameterSchemaSpecToJsonSchema(parameters), args),
  RUN_CODE_NAME: 'run_code', TOOL_ABORTED: 'ABORTED', TOOL_ABORTED_BEFORE_DISPATCH: 'ABORTED_BEFORE_DISPATCH',
}
