package fakepush

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
)

// maxBodyBytes is the limit of the strictest browser, Firefox on Android.
const maxBodyBytes = 2744

var validTopic = regexp.MustCompile(`^[\w-]{0,32}$`)

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	browser, action := s.arrive(r.URL.Path)
	if action == (Action{}) || action.Keep {
		action = cmp.Or(s.receive(browser, r, body), action)
	}
	action.Perform(w, r, http.StatusCreated)
}

func (s *Server) arrive(path string) (*Browser, Action) {
	s.mu.Lock()
	s.requests++
	browser := s.browsers[path]
	action := Action{Status: http.StatusNotFound}
	if browser != nil {
		action = browser.action
	}
	s.mu.Unlock()
	if browser != nil {
		action = cmp.Or(s.Ask(browser), action)
	}
	return browser, action
}

// receive keeps the message and returns the zero Action, or returns the refusal that it deserves.
func (s *Server) receive(browser *Browser, r *http.Request, body []byte) Action {
	m := Message{Browser: browser}
	if !s.config.Discard {
		if refusal := s.open(&m, r, body); refusal != (Action{}) {
			return refusal
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	if !s.config.Discard {
		s.messages = append(s.messages, m)
	}
	return Action{}
}

// open fills in m, holding the request to the rules of the strictest real service on each point.
func (s *Server) open(m *Message, r *http.Request, body []byte) Action {
	m.Authorization, m.Topic, m.Size, m.HTTP2 = r.Header.Get("Authorization"), r.Header.Get("Topic"), len(body), r.ProtoMajor == 2
	m.Urgency = r.Header.Get("Urgency")
	signer, err := verifyVAPID(m.Authorization, "https://"+r.Host)
	if err != nil {
		return Action{Status: http.StatusUnauthorized, Body: err.Error()}
	}
	m.VAPIDPublicKey, m.VAPIDSubject = signer.publicKey, signer.subject
	m.TTL, err = strconv.Atoi(r.Header.Get("TTL"))
	switch {
	case len(body) > maxBodyBytes:
		return Action{Status: http.StatusRequestEntityTooLarge}
	case err != nil, m.TTL < 1, !validTopic.MatchString(m.Topic), r.Header.Get("Content-Encoding") != "aes128gcm":
		return Action{Status: http.StatusBadRequest, Body: "bad TTL, Topic or Content-Encoding"}
	}
	if m.Payload, err = decrypt(body, m.Browser.key, m.Browser.auth); err != nil {
		return Action{Status: http.StatusBadRequest, Body: err.Error()}
	}
	var payload struct {
		WebPush      int          `json:"web_push"`
		Notification Notification `json:"notification"`
	}
	if err := json.Unmarshal(m.Payload, &payload); err != nil || payload.WebPush != 8030 {
		return Action{Status: http.StatusBadRequest, Body: "not a Declarative Web Push payload"}
	}
	m.Notification = payload.Notification
	return Action{}
}
