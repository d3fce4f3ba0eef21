// Connects before the views have loaded, so that the server reads the session meanwhile.
import { connect } from './api.js'
import { address, go } from './state.js'

go(address())
connect()
