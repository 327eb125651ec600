package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
	"time"
)

func (r routes) drain(w http.ResponseWriter, request *http.Request) {
	if r.CronSecret == "" {
		http.Error(w, "this route is off; set NOTIFY_CRON_SECRET", http.StatusServiceUnavailable)
		return
	}
	if !hasBearer(request, r.CronSecret) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "wrong or missing secret; send NOTIFY_CRON_SECRET as a bearer token", http.StatusUnauthorized)
		return
	}

	// A run outlasts the server's write timeout. The only error is that the writer has no deadlines.
	response := http.NewResponseController(w)
	_ = response.SetWriteDeadline(time.Time{})
	// It goes on when the client hangs up, since many schedulers wait less than a run takes.
	ctx, cancel := context.WithTimeout(r.serving, r.DrainTime+drainGrace)
	defer cancel()
	summary, err := r.Drain(ctx)
	_ = response.SetWriteDeadline(time.Now().Add(writeTimeout))

	status := http.StatusOK
	if err != nil {
		r.Log.Error("drain failed", "error", err)
		status = http.StatusInternalServerError
		if len(summary) == 0 {
			http.Error(w, "the drain failed; see the server's log", status)
			return
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(summary)
}

// hasBearer compares hashes, so that not even the secret's length shows in the time taken.
func hasBearer(request *http.Request, secret string) bool {
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}
