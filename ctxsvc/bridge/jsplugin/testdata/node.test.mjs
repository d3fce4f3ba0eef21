import assert from 'node:assert/strict'
import crypto, { createHash, createHmac, randomInt, randomUUID, timingSafeEqual } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { isIP } from 'node:net'
import { basename, extname, join, relative, resolve } from 'node:path'
import querystring from 'node:querystring'
import { StringDecoder } from 'node:string_decoder'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import legacy, { fileURLToPath, pathToFileURL } from 'node:url'
import { format, promisify } from 'node:util'
import { createGunzip, gunzipSync, gzip, gzipSync } from 'node:zlib'

const { equal, deepEqual, match, throws, rejects } = assert

test('the language', async () => {
  async function* count() { yield* [1, 2] }
  deepEqual(await Array.fromAsync(count()), [1, 2])
  deepEqual('é中😀 1'.match(/\p{L}|\p{Extended_Pictographic}/gu), ['é', '中', '😀'])
  deepEqual(structuredClone(new Map([[1, { a: new Date(5) }]])), new Map([[1, { a: new Date(5) }]]))
  throws(() => deepEqual({ a: [1] }, { a: ['1'] }), { name: 'AssertionError' })
})

test('the old interface for URLs', () => {
  const { host, port, auth, path, query, hash } = legacy.parse('https://a:b@example.com:8/p?q=1#h', true)
  deepEqual([host, port, auth, path, query.q, hash], ['example.com:8', '8', 'a:b', '/p?q=1', '1', '#h'])
  deepEqual([legacy.parse('/p?q').host, legacy.parse('/p?q').query], [null, 'q'])
  equal(legacy.format({ protocol: 'http', hostname: 'a', port: 8, pathname: '/p', query: { q: 'é' } }), 'http://a:8/p?q=%C3%A9')
  equal(legacy.resolve('http://a/b/c', '../d'), 'http://a/d')
})

test('the streams of zlib', async () => {
  equal(Buffer.concat(await createGunzip().end(gzipSync('é')).toArray()).toString(), 'é')
  await rejects(createGunzip().end('no archive').toArray())
})

test('Buffer', () => {
  const bytes = Buffer.from('é?>😀')
  deepEqual(['hex', 'base64', 'base64url', 'latin1'].map(name => bytes.toString(name)), ['c3a93f3ef09f9880', 'w6k/PvCfmIA=', 'w6k_PvCfmIA', 'Ã©?>ð\x9f\x98\x80'])
  equal(Buffer.from('w6k_\nPvCfmIA', 'base64').toString(), 'é?>😀')
  equal(Buffer.concat([bytes.subarray(2, 4), Buffer.from([255])]).toString('utf-8'), '?>\ufffd')
  deepEqual([Buffer.byteLength('é'), bytes.readUInt16BE(0), bytes.toString('utf8', 2, 3), Buffer.isBuffer(bytes.slice(1))], [2, 0xc3a9, '?', true])
  equal(Buffer.from('hé', 'utf16le').toString('hex'), '6800e900')
  equal(Buffer.from('').toString() + Buffer.from('zz', 'hex').length, '0')
})

test('text', () => {
  const bytes = new TextEncoder().encode('\ufeff中😀')
  const decoder = new TextDecoder()
  equal([...bytes].map(byte => decoder.decode(Uint8Array.of(byte), { stream: true })).join(''), '中😀')
  equal(new TextDecoder('gbk').decode(Uint8Array.of(0xd6, 0xd0)), '中')
  throws(() => new TextDecoder('utf-8', { fatal: true }).decode(Uint8Array.of(255)), TypeError)
  throws(() => new TextDecoder('none'), RangeError)
  equal(new StringDecoder().write(Buffer.from([0x61, 0xc3])), 'a')
  equal(atob(btoa('\xff\x80a')), '\xff\x80a')
  throws(() => btoa('中'), { name: 'InvalidCharacterError' })
})

test('crypto', async () => {
  equal(createHash('sha256').update('a').update(Buffer.from('bc')).digest('hex').slice(0, 16), 'ba7816bf8f01cfea')
  equal(createHash('md5').digest().toString('base64'), '1B2M2Y8AsgTpgAmY7PhCfg==')
  equal(createHmac('sha1', 'key').update('The quick brown fox jumps over the lazy dog').digest('hex').slice(0, 12), 'de7c9b85b8b7')
  equal(Buffer.from(await globalThis.crypto.subtle.digest('SHA-1', new TextEncoder().encode('abc'))).toString('hex', 0, 4), 'a9993e36')
  match(randomUUID(), /^[\da-f-]{36}$/)
  assert.notDeepEqual(crypto.randomBytes(16), Buffer.alloc(16))
  equal(randomInt(3, 4), 3)
  equal(timingSafeEqual(Buffer.from('a'), Buffer.from('b')), false)
  throws(() => createHash('none'))
})

test('URL', () => {
  const url = new URL('../b c?q=é#h', 'HTTPS://u:p@Example.com:443/x/y/z')
  url.searchParams.set('a', '1 2&')
  equal(url.href, 'https://u:p@example.com/x/b%20c?q=%C3%A9&a=1+2%26#h')
  deepEqual([url.origin, url.hostname, url.port, url.pathname], ['https://example.com', 'example.com', '', '/x/b%20c'])
  deepEqual([new URL('http://a.example').href, new URL('http://[::1]:8/').hostname], ['http://a.example/', '[::1]'])
  equal(new URL('http://a.example/a/b/?x=a:b,c/[d]').href, 'http://a.example/a/b/?x=a:b,c/[d]')
  equal(new URL('http://a.example/a%2Fb//c').pathname, '/a%2Fb//c')
  equal(new URL(' http://0x7f.1/100% ').href, 'http://127.0.0.1/100%')
  deepEqual([URL.canParse('no scheme'), URL.canParse('mailto:a@b'), URL.canParse('http://')], [false, true, false])
  equal(new URL('http://例え.Example/').host, 'xn--r8jz45g.example')
  throws(() => new URL('x'), TypeError)
  deepEqual(Object.fromEntries(new URLSearchParams('?a=1&b=+')), { a: '1', b: ' ' })
  equal(fileURLToPath(pathToFileURL('/a b/#')), '/a b/#')
  equal(querystring.stringify(querystring.parse('a=1&a=2&b=%20')), 'a=1&a=2&b=%20')
})

test('timers and signals', async () => {
  const order = []
  setTimeout(() => order.push('later'), 30)
  clearTimeout(+setTimeout(() => order.push('never')))
  setImmediate(() => order.push('soon'))
  queueMicrotask(() => order.push('now'))
  await sleep(40)
  deepEqual(order, ['now', 'soon', 'later'])
  const controller = new AbortController()
  const signal = AbortSignal.any([controller.signal, AbortSignal.timeout(60_000)])
  const sleeping = sleep(60_000, null, { signal })
  controller.abort('why')
  equal(signal.reason, 'why')
  await rejects(sleeping, { name: 'AbortError' })
})

test('bodies', async () => {
  const form = new FormData()
  form.set('file', new Blob(['é']), 'a.txt')
  match(await new Response(form).text(), /filename="a.txt"\r\nContent-Type: application\/octet-stream\r\n\r\né\r\n/)
  const response = Response.json({ a: 1 }, { status: 404, headers: [['X-A', '1'], ['x-a', '2']] })
  deepEqual([response.ok, [...response.headers]], [false, [['content-type', 'application/json'], ['x-a', '1, 2']]])
  equal((await response.body.getReader().read()).value.length, 7)
  await rejects(response.text(), TypeError)
})

test('the small modules', async () => {
  deepEqual([join('a', '../b'), resolve('/a', 'b'), relative('/a/b', '/a/c'), basename('/a.b', '.b'), extname('a.b')], ['b', '/a/b', '../c', 'a', '.b'])
  equal(format('%s is %d', 'a', 1, { b: [2, 'c'] }), "a is 1 { b: [ 2, 'c' ] }")
  equal(gunzipSync(await promisify(gzip)('packed')).toString(), 'packed')
  deepEqual(['1.2.3.4', '::1', 'a'].map(isIP), [4, 6, 0])
  const emitter = new EventEmitter()
  process.nextTick(() => emitter.emit('e', 1))
  deepEqual(await once(emitter, 'e'), [1])
})

test('deep equality sees what is not a member', () => {
  const cycle = end => { const a = { end }; a.self = a; return a }
  const key = Symbol('key')
  const makers = [
    n => new URL(`https://a.example/${n}`), n => new Headers({ a: n }), n => new Map([[{}, n]]), n => new Date(n), cycle,
    n => new Set([{ a: 1 }, { a: n }]), n => Object.assign(new Set(), { n }), n => Object.assign(new Date(0), { n }),
    n => new RegExp(n), n => Object.assign(/a/g, { lastIndex: n }), n => new Error('a', { cause: n }), n => new AggregateError([n]),
    n => Float64Array.of(n), n => Uint8Array.of(n).buffer, n => new DataView(Uint8Array.of(n).buffer), n => Object(n),
    n => ({ [key]: n }), n => new URLSearchParams({ n }),
  ]
  for (const make of makers) {
    deepEqual(make(1), make(1), String(make))
    assert.notDeepEqual(make(1), make(2), String(make))
  }
  throws(() => throws(() => { throw new Error('a') }, new Error('b')), { name: 'AssertionError' })
})

test('a pair of surrogates may be encoded in two pieces', async () => {
  const pieces = new ReadableStream({ start: out => ['\ud83d', '\ude00'].forEach(half => out.enqueue(half)) ?? out.close() })
  equal(await new Response(pieces.pipeThrough(new TextEncoderStream())).text(), '😀')
})

test('Intl', () => {
  const moment = new Date('2024-03-09T16:05:06Z')
  const digits = { year: 'numeric', month: '2-digit', day: '2-digit', hour: '2-digit', minute: '2-digit', second: '2-digit' }
  const inShanghai = (locale, more) => new Intl.DateTimeFormat(locale, { timeZone: 'Asia/Shanghai', ...digits, ...more })
  equal(inShanghai('sv-SE').format(moment), '2024-03-10 00:05:06')
  equal(inShanghai('zh-CN', { hour12: false }).format(moment), '2024/03/10 00:05:06')
  const parts = inShanghai('en-US', { hourCycle: 'h23' }).formatToParts(moment).filter(part => part.type !== 'literal')
  deepEqual(Object.fromEntries(parts.map(part => [part.type, part.value])), { year: '2024', month: '03', day: '10', hour: '00', minute: '05', second: '06' })
  const written = (locale, options) => moment.toLocaleString(locale, options).replace(/\s/g, ' ')
  equal(written('sv-SE', { timeZone: 'UTC' }), '2024-03-09 16:05:06')
  equal(moment.toLocaleDateString('en-CA', { timeZone: 'Asia/Tokyo' }), '2024-03-10')
  equal(written('en-US', { timeZone: 'America/New_York', dateStyle: 'medium', timeStyle: 'long' }), 'Mar 9, 2024, 11:05:06 AM EST')
  const zone = timeZoneName => new Intl.DateTimeFormat('en-US', { timeZone: 'Asia/Kolkata', timeZoneName }).formatToParts(moment).at(-1).value
  deepEqual(['short', 'longOffset'].map(zone), ['GMT+5:30', 'GMT+05:30'])
  throws(() => new Intl.DateTimeFormat('en', { timeZone: 'Nowhere/Land' }), RangeError)
  equal(new Intl.NumberFormat('en-US').format(1234.5), '1,234.5')
  equal([...new Intl.Segmenter().segment('e\u0301👩‍👩‍👧')].length, 2)
})
