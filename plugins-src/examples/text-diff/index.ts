// A tool, a config, a prompt section and a package from npm. The same file runs on DeepSeek Harness.
import type { Context } from '@deepseek-ai/cordis'
import { defineTool } from '@deepseek-ai/dsh-tools'
import Schema from '@deepseek-ai/schemastery'
import { structuredPatch } from 'diff'

export const name = 'text-diff'
export const inject = ['tools', 'systemPrompt']

export interface Config {
  context: number
}

export const Config = Schema.object({
  context: Schema.natural().default(3).description('How many unchanged lines to show around a change.'),
})

export function apply(ctx: Context, config: Config) {
  ctx.systemPrompt.section({
    name: 'tool:text_diff',
    order: 150,
    text: `Use text_diff to compare two texts that are not in files. Its lines of context: ${config.context}.`,
  })

  ctx.tools.register(defineTool({
    name: 'text_diff',
    description: 'Compare two texts line by line.',
    parameters: {
      before: { type: 'string', required: true, description: 'The earlier text.' },
      after: { type: 'string', required: true, description: 'The later text.' },
    },
    output: {
      schema: { type: 'array', items: { type: 'string' } },
      render: (_args, hunks) => [{ type: 'text', text: hunks.join('\n') || 'The texts are the same.' }],
    },
    isConcurrencySafe: () => true,
    async execute({ before, after }) {
      const { hunks } = structuredPatch('before', 'after', before, after, '', '', { context: config.context })
      return hunks.map(({ oldStart, oldLines, newStart, newLines, lines }) =>
        [`@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`, ...lines].join('\n'))
    },
  }))
}
