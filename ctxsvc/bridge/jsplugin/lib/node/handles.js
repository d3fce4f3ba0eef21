// The open files and streams of node:fs. The host keeps nothing open, so a descriptor stands for a name.
const fs = require('node/fs')
const { change } = require('node/places')
const { missing } = require('errors')
const { bytesOf } = require('text')

const opened = new Map() // by descriptor
let lastDescriptor = 2

function openSync(file, flag = 'r', mode) {
  if (typeof flag !== 'string') throw missing('numeric flags in node:fs')
  if (flag[0] !== 'r') fs.writeFileSync(file, '', { flag, mode })
  const bytes = flag[0] === 'r' ? fs.readFileSync(file) : undefined
  opened.set(++lastDescriptor, { file, flag, bytes, position: 0 })
  return lastDescriptor
}

function stateOf(descriptor, { writing } = {}) {
  const state = opened.get(descriptor)
  if (!state || (writing && state.flag === 'r')) throw Object.assign(new Error('EBADF: bad file descriptor'), { code: 'EBADF' })
  return state
}

// The host reads only whole files, so the content is kept until the next write.
const contentOf = state => (state.bytes ??= fs.readFileSync(state.file))

function readRest(descriptor) {
  const state = stateOf(descriptor)
  const rest = contentOf(state).subarray(state.position)
  state.position += rest.length
  return rest
}

// A read or a write takes its range as one object, or as three arguments.
const rangeOf = ([offset, length, position]) => (typeof offset === 'object' && offset ? offset : { offset, length, position })

function readSync(descriptor, into, ...rest) {
  const given = rangeOf(rest)
  const state = stateOf(descriptor)
  const offset = given.offset ?? 0
  const follows = !(given.position >= 0) || given.position === null
  const from = follows ? state.position : Number(given.position)
  const piece = contentOf(state).subarray(from, from + (given.length ?? into.byteLength - offset))
  bytesOf(into).set(piece, offset)
  if (follows) state.position += piece.length
  return piece.length
}

function writeSync(descriptor, data, ...rest) {
  const state = stateOf(descriptor, { writing: true })
  const isText = typeof data === 'string'
  const { offset, length, position } = isText ? { position: rest[0] } : rangeOf(rest)
  const piece = isText ? bytesOf(data, rest[1]) : bytesOf(data).subarray(offset ?? 0).subarray(0, length ?? data.byteLength)
  state.bytes = undefined
  if (state.flag[0] === 'a') {
    fs.appendFileSync(state.file, piece)
    return piece.length
  }
  const follows = !(position >= 0) || position === null
  change('writeAt', 'write', state.file, { offset: follows ? state.position : Number(position), data: native.decode(piece, 'base64') })
  if (follows) state.position += piece.length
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

function optionsOf(options) {
  if (options?.fd !== undefined && options.fd !== null) throw missing('option fd for a stream of node:fs')
  return typeof options === 'string' ? { encoding: options } : options ?? {}
}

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
  const { flags: flag, mode, start } = optionsOf(options)
  if (start > 0) throw missing('option start in fs.createWriteStream')
  if (flag?.[0] === 'r') throw missing(`flag ${flag} in fs.createWriteStream`)
  return new Writable({
    construct: callbackify(() => fs.promises.writeFile(file, '', { flag, mode })),
    writev: callbackify(pieces => fs.promises.appendFile(file, Buffer.concat(pieces.map(piece => piece.chunk)))),
  })
}

module.exports = { closeSync, createReadStream, createWriteStream, fstatSync, fsyncSync, open, openSync, readRest, readSync, writeSync }
