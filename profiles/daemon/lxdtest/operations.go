package lxdtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"
)

// keepFinished is how many finished operations stay visible. LXD keeps each for 5 seconds.
const keepFinished = 256

// operation is background work on an instance.
type operation struct {
	api.Operation
	project string
	work    func() error
	done    chan struct{}
}

// startOperation answers that work has begun. Unless the server is paused, it has in fact ended too.
func (p *Project) startOperation(r *request, description, instance string, work func() error) reply {
	s := p.server
	if r.fault != nil && r.fault.InOperation {
		work = func() error { return errors.New(r.fault.Message) }
	}
	op := &operation{
		ID: rand.Text(), Class: api.OperationClassTask, Description: description, CreatedAt: time.Now(),
		Status: api.Running.String(), StatusCode: api.Running,
		Resources: map[string][]string{"instances": {p.link("instances", instance)}},
		project:   p.name, work: work, done: make(chan struct{}),
	}
	accepted := reply{status: http.StatusAccepted, body: api.ResponseRaw{
		Type: api.AsyncResponse, Status: api.OperationCreated.String(), StatusCode: int(api.OperationCreated),
		Operation: "/1.0/operations/" + op.ID, Metadata: op.Operation,
	}}
	if len(s.operations) > keepFinished && s.operations[0].StatusCode.IsFinal() {
		s.operations = s.operations[1:]
	}
	s.operations = append(s.operations, op)
	if !s.paused {
		op.finish()
	}
	return accepted
}

func (op *operation) finish() {
	op.StatusCode = api.Success
	if err := op.work(); err != nil {
		op.StatusCode, op.Err = api.Failure, err.Error()
	}
	op.Status = op.StatusCode.String()
	close(op.done)
}

// Pause keeps new operations running, with no effect yet, until Resume.
func (s *Server) Pause() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paused = true
}

// Resume finishes the running operations in the order in which they began.
func (s *Server) Resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paused = false
	for _, op := range s.operations {
		if !op.StatusCode.IsFinal() {
			op.finish()
		}
	}
}

func (s *Server) listOperations(r *request) reply {
	byStatus := map[string][]api.Operation{}
	for _, op := range s.operations {
		if op.project == r.projectName() {
			status := strings.ToLower(op.Status)
			byStatus[status] = append(byStatus[status], op.Operation)
		}
	}
	return success(byStatus)
}

func (s *Server) findOperation(id string) *operation {
	at := slices.IndexFunc(s.operations, func(op *operation) bool { return op.ID == id })
	if at < 0 {
		return nil
	}
	return s.operations[at]
}

func (s *Server) getOperation(r *request) reply {
	op := s.findOperation(r.name)
	if op == nil {
		return failure(notFound("Operation"))
	}
	return success(op.Operation)
}

// WaitStyle is how a release of LXD answers a wait for an operation that has not succeeded.
type WaitStyle int

// The styles.
const (
	// WaitShowsOperation is that of 5.0.2, and the default: the operation as it stands.
	WaitShowsOperation WaitStyle = iota
	// WaitSendsErrorBody is that of 5.0.3 to 6.9. They send the status 200 before they wait, so that a timeout
	// and a failure both come as an error in the body.
	WaitSendsErrorBody
	// WaitSendsGatewayTimeout is that of later ones: a 504 for a timeout, and otherwise the operation.
	WaitSendsGatewayTimeout
)

// SetWaits sets how waits are answered, and has each time out after limit, whatever the client asks for.
func (s *Server) SetWaits(style WaitStyle, limit time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waitStyle, s.waitLimit = style, limit
}

func (s *Server) waitOperation(r *request) reply {
	op := s.findOperation(r.name)
	if op == nil {
		return failure(notFound("Operation"))
	}
	var timeout <-chan time.Time
	if seconds, err := strconv.Atoi(r.URL.Query().Get("timeout")); err == nil && seconds >= 0 {
		timeout = time.After(cmp.Or(s.waitLimit, time.Duration(seconds)*time.Second))
	}
	s.mu.Unlock()
	select {
	case <-op.done:
	case <-timeout:
	case <-r.Context().Done():
	case <-s.closed:
	}
	s.mu.Lock()

	answer := refusal(http.StatusGatewayTimeout, "%v", context.DeadlineExceeded)
	switch ended := op.StatusCode.IsFinal(); {
	case s.waitStyle == WaitSendsGatewayTimeout && !ended:
		return answer
	case s.waitStyle != WaitSendsErrorBody || op.StatusCode == api.Success:
		return success(op.Operation)
	case ended:
		answer = refusal(http.StatusInternalServerError, "%s", op.Err)
	}
	answer.status = http.StatusOK
	return answer
}
