package fakeresend

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"
)

const (
	maxBatch      = 100
	rateLimitName = "rate_limit_exceeded"
)

// keyUse is what is remembered under an idempotency key. Its answer is nil while the call runs.
type keyUse struct {
	payload [sha256.Size]byte
	answer  *answer
}

func (s *Server) serveSend(w http.ResponseWriter, r *http.Request) {
	index, allowed := s.arrive(w.Header(), r.Header.Get("Idempotency-Key"))
	var body bytes.Buffer
	if _, err := body.ReadFrom(r.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
	digest := sha256.Sum256(body.Bytes())
	var a answer
	switch {
	case !s.authorized(r):
		a = BadKey.spoil(a)
	case !allowed:
		a = RateLimited.spoil(a)
	default:
		a = s.answerSend(Request{
			Key:        r.Header.Get("Idempotency-Key"),
			Single:     r.URL.Path == "/emails",
			Permissive: r.Header.Get("X-Batch-Validation") == "permissive" && !s.config.NoPermissive,
		}, body.Bytes(), digest)
	}
	s.mu.Lock()
	s.calls[index].Digest, s.calls[index].Status, s.calls[index].Bytes = digest, a.status, body.Len()
	s.mu.Unlock()
	s.write(w, r, a)
}

func (s *Server) authorized(r *http.Request) bool {
	return r.Header.Get("Authorization") == "Bearer "+s.APIKey
}

// arrive records a call and counts it against the current second.
func (s *Server) arrive(header http.Header, key string) (index int, allowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.calls = append(s.calls, Call{At: now, Key: key})
	if now.Unix() != s.window {
		s.window, s.windowCalls = now.Unix(), 0
	}
	s.windowCalls++
	limit := s.config.RateLimit
	if limit > 0 {
		header.Set("Ratelimit-Limit", strconv.Itoa(limit))
		header.Set("Ratelimit-Remaining", strconv.Itoa(max(limit-s.windowCalls, 0)))
		header.Set("Ratelimit-Reset", "1")
	}
	return len(s.calls) - 1, limit == 0 || s.windowCalls <= limit
}

func (s *Server) answerSend(request Request, body []byte, digest [sha256.Size]byte) answer {
	if err := request.decode(body); err != nil || len(request.Mails) == 0 || len(request.Mails) > maxBatch {
		return refusal(http.StatusUnprocessableEntity, "validation_error", "The body must be an email, or an array of 1 to 100.")
	}
	key := request.scopedKey()
	s.mu.Lock()
	request.Replay = s.keys[key] != nil && s.keys[key].answer != nil
	s.mu.Unlock()
	fault := s.Ask(request)
	if !fault.accepts() && fault != Error500Cached {
		return fault.spoil(answer{})
	}
	if earlier := s.claimKey(key, digest); earlier != nil {
		return fault.spoil(*earlier)
	}
	// The call runs to its end even if the client has died meanwhile.
	select {
	case <-time.After(s.config.Latency):
	case <-s.Closed.Done():
	}
	return fault.spoil(s.run(request, fault))
}

// claimKey returns the answer that the key's earlier use dictates, or nil for a new key.
func (s *Server) claimKey(key string, payload [sha256.Size]byte) *answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch use := s.keys[key]; {
	case key == "":
		return nil
	case use == nil:
		s.keys[key] = &keyUse{payload: payload}
		return nil
	case use.payload != payload:
		return new(ConflictPayload.spoil(answer{}))
	case use.answer == nil:
		return new(ConflictConcurrent.spoil(answer{}))
	default:
		return use.answer
	}
}

// run answers a request, and settles its key.
func (s *Server) run(request Request, fault Fault) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := Error500Cached.spoil(answer{})
	if fault != Error500Cached {
		a = s.take(request)
	}
	if a.status/100 == 4 && !s.config.CacheRefusals {
		delete(s.keys, request.scopedKey())
	} else if use := s.keys[request.scopedKey()]; use != nil {
		use.answer = &a
	}
	return a
}

func (s *Server) serveDomains(w http.ResponseWriter, r *http.Request) {
	switch {
	case !s.authorized(r):
		s.write(w, r, BadKey.spoil(answer{}))
	case s.config.Domains == nil:
		s.write(w, r, refusal(http.StatusUnauthorized, "restricted_api_key", "This API key is restricted to only send emails"))
	default:
		s.write(w, r, s.listDomains(r.URL.Query().Get("after")))
	}
}

// listDomains gives one page, in which a domain's name is also its id.
func (s *Server) listDomains(after string) answer {
	const pageSize = 100
	var page struct {
		Data    []map[string]string `json:"data"`
		HasMore bool                `json:"has_more"`
	}
	for _, name := range slices.Sorted(maps.Keys(s.config.Domains)) {
		if len(page.Data) == pageSize {
			page.HasMore = true
		} else if name > after {
			page.Data = append(page.Data, map[string]string{"id": name, "name": name, "status": s.config.Domains[name]})
		}
	}
	return jsonAnswer(http.StatusOK, page)
}

func (s *Server) write(w http.ResponseWriter, r *http.Request, a answer) {
	if a.hangs {
		<-r.Context().Done()
	}
	if a.status == 0 {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(a.body)))
	if bytes.Contains(a.body, []byte(rateLimitName)) {
		w.Header().Set("Retry-After", strconv.Itoa(max(s.config.RetryAfter, 1)))
	}
	if a.status == http.StatusFound {
		w.Header().Set("Location", "/domains")
	}
	w.WriteHeader(a.status)
	if a.truncated {
		a.body = a.body[:len(a.body)/2]
	}
	_, _ = w.Write(a.body)
}
