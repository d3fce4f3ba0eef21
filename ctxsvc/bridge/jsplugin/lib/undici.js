// The package undici, whose own code needs sockets. The host makes the connections, so a dispatcher has no effect.
const { missing } = require('errors')
const { fetch, File, FormData, Headers, Request, Response } = require('fetch')

class Agent {
  async close() {}
  async destroy() {}
}

// A request must not go straight to its server when the user has asked for a proxy.
class ProxyAgent {
  constructor() { throw missing('ProxyAgent in undici') }
}

async function request(url, options) {
  const response = await fetch(url, { ...options, redirect: 'manual' })
  return { statusCode: response.status, headers: Object.fromEntries(response.headers), body: response }
}

module.exports = {
  fetch, request, File, FormData, Headers, Request, Response, Agent, ProxyAgent,
  EnvHttpProxyAgent: Agent, getGlobalDispatcher: () => new Agent(), setGlobalDispatcher() {},
}
