package transport

import (
	"net/http"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

// Codec is one protocol, set up for one request. It says what is sent and what the
// answer means, and leaves connections, timeouts, limits and failures to the [Client].
// Its values must be comparable.
type Codec interface {
	// Address turns a POST to the base URL into one to the protocol's own path, with its
	// headers. The API key is empty if none is to be sent.
	Address(post *http.Request, request *llm.Request, key string)
	// Encode returns the body in pieces, which nobody changes. Equal requests give equal bytes.
	Encode(*llm.Request) [][]byte
	Decoder
}

// Decoder is the half of a [Codec] that reads.
type Decoder interface {
	// Decode reads the response's body from the reply, and builds the reply from it.
	Decode(*Reply) error
}

// Degrader is a [Codec] that can ask for less when a server refuses it.
type Degrader interface {
	// Degrade returns the codec to try next and a warning of what that costs, or nil.
	// If that codec works, it is used for this model until the process ends.
	Degrade(*llm.Failure) (next Codec, warning string)
}

// Adviser is a [Codec] that knows a remedy for some failures.
type Adviser interface {
	// Advise returns what the user could change, or "".
	Advise(*llm.Failure) string
}

// SetBearer sends an API key, if there is one, in the way that most protocols do.
func SetBearer(post *http.Request, key string) {
	if key != "" {
		post.Header.Set("Authorization", "Bearer "+key)
	}
}
