package action

import "context"

type awaitKey struct{}

// WithAwait lets the engine do other work while a Client waits for the API server. await must call its argument once.
func WithAwait(ctx context.Context, await func(send func())) context.Context {
	return context.WithValue(ctx, awaitKey{}, await)
}

// Await is how a Client sends a request that others may overlap. Until it returns, the pass may
// call the Client again, so send must touch nothing of the Client's that is unsafe for concurrent use.
func Await(ctx context.Context, send func()) {
	if await, ok := ctx.Value(awaitKey{}).(func(func())); ok {
		await(send)
		return
	}
	send()
}
