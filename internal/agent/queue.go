package agent

// A Queue does things in the background, one after another. Only one goroutine may use it.
// A nil Queue has nothing to do.
type Queue struct {
	last chan struct{} // closed when all is done
}

// Add has the thing done after those that were added before it.
func (q *Queue) Add(do func()) {
	before, done := *q, make(chan struct{})
	q.last = done
	go func() {
		defer close(done)
		before.Wait()
		do()
	}()
}

// Wait returns when all is done.
func (q *Queue) Wait() {
	if !q.Idle() {
		<-q.last
	}
}

// Idle reports whether all is done.
func (q *Queue) Idle() bool {
	if q == nil || q.last == nil {
		return true
	}
	select {
	case <-q.last:
		return true
	default:
		return false
	}
}
