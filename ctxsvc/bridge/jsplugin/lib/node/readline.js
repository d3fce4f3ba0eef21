// node:readline, for the lines of a stream.
const { EventEmitter } = require('vendored/events')
const { PassThrough } = require('node/stream')

exports.createInterface = source => {
  const input = source.input ?? source
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true })
  const lines = new EventEmitter()
  let rest = ''
  let closed = false

  const emit = line => closed || lines.emit('line', line.replace(/\r$/, ''))
  lines.close = () => {
    if (closed) return
    closed = true
    lines.emit('close')
  }
  lines[Symbol.asyncIterator] = () => {
    const queue = new PassThrough({ objectMode: true })
    lines.on('line', line => queue.write(line)).on('close', () => queue.end()).on('error', error => queue.destroy(error))
    return queue[Symbol.asyncIterator]()
  }

  input.on('data', chunk => {
    const whole = (rest + (typeof chunk === 'string' ? chunk : decoder.decode(chunk, { stream: true }))).split('\n')
    rest = whole.pop()
    whole.forEach(emit)
  })
  input.on('end', () => {
    if (rest) emit(rest)
    lines.close()
  })
  input.on('error', error => lines.emit('error', error))
  return lines
}
