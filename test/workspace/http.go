package workspace

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	apiRoot   = "/api/v2/"
	proxyRoot = "/api/tfcloud-proxy/"
	listing   = "GET workspaces/" + ID + "/runs"
)

// errorObject matches what fail writes.
var errorObject = regexp.MustCompile(`^{"errors":\[{"status":"\d+","title":(".*")}]}`)

// Request is a request that the server got.
type Request struct {
	At     time.Time
	Line   string // such as "GET runs/run-1"
	Status int
}

// Fault is a way in which the service misbehaves.
type Fault struct {
	Match     string // a pattern for the request's Line; empty for all
	Times     int    // 0 until ClearFaults
	After     int    // how many such requests go well first
	Status    int    // of the reply; 0 closes the connection
	Header    http.Header
	Body      string
	Hang      bool // there is no reply
	LoseReply bool // the request is carried out first
}

// Inject makes the service misbehave.
func (s *Server) Inject(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &f)
}

// ClearFaults makes the service behave again, and drops the requests that hang.
func (s *Server) ClearFaults() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
}

// Requests returns the requests whose Line matches the pattern.
func (s *Server) Requests(pattern string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	re := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return !re.MatchString(r.Line) })
}

// Handler serves the API and the proxy.
func (s *Server) Handler() http.Handler {
	routes := s.routes()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived := time.Now()
		time.Sleep(s.opts.Latency)
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		path, proxied := strings.CutPrefix(r.URL.Path, proxyRoot)
		path = strings.TrimPrefix(path, apiRoot)
		line := r.Method + " " + path
		r.URL.Path = "/" + path

		reply := httptest.NewRecorder()
		s.mu.Lock()
		fault, limited := s.takeFault(line), s.limitLasts(line)
		switch {
		case fault != nil && !fault.LoseReply:
		case !s.accepts(r):
			fail(reply, http.StatusUnauthorized, "unauthorized")
		case proxied && !s.proxyAllows(r, path, body):
			fail(reply, http.StatusForbidden, "forbidden")
		case limited > 0:
			if !proxied {
				reply.Header().Set("X-RateLimit-Reset", strconv.FormatFloat(limited.Seconds(), 'f', -1, 64))
			}
			fail(reply, http.StatusTooManyRequests, "too many requests")
		default:
			routes.ServeHTTP(reply, r)
		}
		if s.settings.PlainErrors {
			reply.Body = bytes.NewBuffer(errorObject.ReplaceAll(reply.Body.Bytes(), []byte(`{"errors":[$1]}`)))
		}
		if fault != nil {
			reply = &httptest.ResponseRecorder{
				Code: fault.Status, HeaderMap: fault.Header, Body: bytes.NewBufferString(fault.Body),
			}
		}
		if proxied && reply.Code >= http.StatusInternalServerError {
			reply.Code = http.StatusBadGateway
		}
		s.requests = append(s.requests, Request{At: arrived, Line: line, Status: reply.Code})
		s.mu.Unlock()

		if fault != nil && fault.Hang {
			s.await(r.Context(), func() bool { return !slices.Contains(s.faults, fault) || s.closed() })
		}
		if reply.Code == 0 {
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
}

func (s *Server) closed() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

func (s *Server) takeFault(line string) *Fault {
	for _, f := range s.faults {
		if f.Times >= 0 && regexp.MustCompile(f.Match).MatchString(line) {
			f.After--
			if f.After >= 0 {
				continue
			}
			if f.Times == 1 {
				f.Times = -1
			} else if f.Times > 1 {
				f.Times--
			}
			return f
		}
	}
	return nil
}

// limitLasts returns how long the service's limits refuse this request for: they allow 30 requests a
// second, and 30 listings of runs a minute.
func (s *Server) limitLasts(line string) time.Duration {
	lasts := s.untilAllowed(time.Second, func(r Request) bool { return r.Status != http.StatusTooManyRequests })
	if line == listing {
		lasts = max(lasts, s.untilAllowed(time.Minute, func(r Request) bool { return r.Line == listing }))
	}
	return lasts
}

// untilAllowed returns how long it takes until fewer than 30 requests that count lie within the period.
func (s *Server) untilAllowed(period time.Duration, counts func(Request) bool) time.Duration {
	const limit = 30
	counted := 0
	for _, r := range slices.Backward(s.requests) {
		left := period - time.Since(r.At)
		if left <= 0 {
			break
		}
		if counts(r) {
			counted++
		}
		if counted == limit {
			return left
		}
	}
	return 0
}
