// The open files and streams of node:fs. The host reads and writes only whole files, so each write replaces one.
const fs = require('node/fs')
const { missing } = require('errors')
const { bytesOf } = require('text')

const opened = new Map() // by descriptor
let lastDescriptor = 2

function openSync(file, flag = 'r', mode) {
  if (typeof flag !== 'string') throw missing('numeric flags in node:fs')
  if (flag[0] !== 'r') fs.writeFileSync(file, '', { flag, mode })
  const bytes = flag[0] === 'w' ? Buffer.alloc(0) : fs.readFileSync(file)
  opened.set(++lastDescriptor, { file, flag, bytes, position: 0 })
  return lastDescriptor
}

function stateOf(descriptor, { writing } = {}) {
  const state = opened.get(descriptor)
  if (!state || (writing && state.flag === 'r')) throw Object.assign(new Error('EBADF: bad file descriptor'), { code: 'EBADF' })
  return state
}

function readSync(descriptor, into, ...rest) {
  const given = typeof rest[0] === 'object' && rest[0] ? rest[0] : { offset: rest[0], length: rest[1], position: rest[2] }
  const state = stateOf(descriptor)
  const offset = given.offset ?? 0
  const follows = !(given.position >= 0) || given.position === null
  const from = follows ? state.position : Number(given.position)
  const piece = state.bytes.subarray(from, from + (given.length ?? into.byteLength - offset))
  bytesOf(into).set(piece, offset)
  if (follows) state.position += piece.length
  return piece.length
}

function writeSync(descriptor, data, ...rest) {
  const state = stateOf(descriptor, { writing: true })
  const isText = typeof data === 'string'
  const offset = rest[0] ?? 0
  const piece = isText ? bytesOf(data, rest[1]) : bytesOf(data).subarray(offset, offset + (rest[1] ?? data.byteLength))
  if (state.flag[0] === 'a') {
    fs.appendFileSync(state.file, piece)
    return piece.length
  }
  const position = isText ? rest[0] : rest[2]
  const from = position ?? state.position
  state.bytes = Buffer.concat([state.bytes], Math.max(state.bytes.length, from + piece.length))
  state.bytes.set(piece, from)
  fs.writeFileSync(state.file, state.bytes)
  if (position === undefined || position === null) state.position += piece.length
  return piece.length
}

const fstatSync = descriptor => fs.statSync(stateOf(descriptor).file)
const fsyncSync = descriptor => void stateOf(descriptor)
const closeSync = descriptor => void opened.delete(descriptor)

function open(file, flag, mode) {
  const fd = openSync(file, flag, mode)
  const close = async () => closeSync(fd)
  const writeFile = async (data, options) => void writeSync(fd, bytesOf(data, options?.encoding ?? (typeof options === 'string' ? options : undefined)))
  return {
    fd, close, [Symbol.asyncDispose]: close, writeFile, appendFile: writeFile,
    read: async (buffer, ...rest) => ({ bytesRead: readSync(fd, buffer, ...rest), buffer }),
    write: async (buffer, ...rest) => ({ bytesWritten: writeSync(fd, buffer, ...rest), buffer }),
    readFile: async options => fs.readFileSync(file, options),
    stat: async () => fstatSync(fd),
    sync: async () => fsyncSync(fd),
  }
}

const optionsOf = options => (typeof options === 'string' ? { encoding: options } : options ?? {})

function createReadStream(file, options) {
  const { encoding, start = 0, end = Infinity } = optionsOf(options)
  const { Readable } = require('node/stream')
  return new Readable({
    encoding,
    read() {
      this.push(fs.readFileSync(file).subarray(start, end + 1))
      this.push(null)
    },
  })
}

function createWriteStream(file, options) {
  const { Writable } = require('node/stream')
  const { callbackify } = require('node/util')
  const { flags: flag, mode } = optionsOf(options)
  if (flag?.[0] === 'r') throw missing(`flag ${flag} in fs.createWriteStream`)
  return new Writable({
    construct: callbackify(() => fs.promises.writeFile(file, '', { flag, mode })),
    writev: callbackify(pieces => fs.promises.appendFile(file, Buffer.concat(pieces.map(piece => piece.chunk)))),
  })
}

module.exports = { closeSync, createReadStream, createWriteStream, fstatSync, fsyncSync, open, openSync, readSync, writeSync }
