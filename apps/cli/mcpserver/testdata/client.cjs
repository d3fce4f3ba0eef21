// Drives dsh mcp with the official TypeScript client, and prints what it saw.
const { renameSync } = require('node:fs')
const { Client } = require('@modelcontextprotocol/sdk/client/index.js')
const { StdioClientTransport } = require('@modelcontextprotocol/sdk/client/stdio.js')
const { ToolListChangedNotificationSchema } = require('@modelcontextprotocol/sdk/types.js')

async function main(command, rebuilt, installed) {
  const client = new Client({ name: 'peer', version: '1' }), errors = []
  client.onerror = error => errors.push(String(error))
  await client.connect(new StdioClientTransport({ command, args: ['mcp'], env: process.env }))
  const listed = (await client.listTools()).tools.some(tool => tool.name === 'greet')
  const greet = args => client.callTool({ name: 'greet', arguments: args })
  const before = (await greet({ name: 'Ada' })).structuredContent
  await new Promise(announced => {
    client.setNotificationHandler(ToolListChangedNotificationSchema, announced)
    renameSync(rebuilt, installed)
  })
  const after = (await greet({ name: 'Ada' })).structuredContent
  const refused = (await greet({})).isError
  await client.close()
  console.log(JSON.stringify({ listed, before, after, refused, errors }))
}

main(...process.argv.slice(2))
