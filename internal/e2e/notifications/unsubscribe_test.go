package notifications

import (
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"notifyctl/internal/testkit/apptest"
	"notifyctl/internal/testkit/readmail"
	"notifyctl/store/queue"
)

// club has two optional kinds and a required one, and serves its own unsubscribe links.
type club struct{ shop }

func newClub(t *testing.T) club {
	c := club{shop{App: apptest.New(t)}}
	c.declare("key: comment, label: Comments, description: When someone answers you, recommended: [email]",
		"key: reminder, label: Booking reminders, recommended: [email]", "key: receipt, required: [email]",
		"key: ping, recommended: [push]")
	c.contact("ada", 0)
	c.serve()
	return c
}

// serve answers the links of the mail that is sent from now on.
func (c club) serve() {
	server := c.Start("serve", "--listen", "127.0.0.1:0")
	listening := regexp.MustCompile(`address=(\S+)\n`)
	c.Until("serve listens", func() bool { return listening.MatchString(server.Stderr()) })
	c.Env["NOTIFY_UNSUBSCRIBE_URL"] = "http://" + listening.FindStringSubmatch(server.Stderr())[1] + "/unsubscribe/{token}"
}

func linkOf(mail readmail.Message) string {
	return strings.Trim(mail.Header.Get("List-Unsubscribe"), "<>")
}

// link sends ada a mail of a kind, and returns its link.
func (c club) link(kind string) string {
	c.send("ada", kind)
	c.drain()
	mails := c.Mails()
	return linkOf(mails[len(mails)-1])
}

// page returns what a link shows, after posting the form if there is one.
func (c club) page(link, form string) string {
	c.T.Helper()
	method := http.MethodPost
	if form == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequest(method, link, strings.NewReader(form))
	c.check(err)
	request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept-Language": {"sv, en;q=0.8"}}
	response, err := http.DefaultClient.Do(request)
	c.check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	c.check(err)
	return response.Status + "\n" + string(body)
}

// expectGets checks which mail reaches ada: "batch" is one without a kind.
func (c club) expectGets(want ...string) {
	c.T.Helper()
	before := len(c.Mails())
	c.SQL(`select notify.send('default', 'ada', 'club.' || k, k) from unnest('{comment,reminder,receipt}'::text[]) k`)
	c.SQL(`select notify.add_to_group('default', 'members', 'ada');
		select notify.broadcast('default', '{members}', subject => 'batch') where notify.audience_count('default', '{members}') > 0`)
	c.drain()
	var got []string
	for _, mail := range c.Mails()[before:] {
		got = append(got, mail.Subject)
	}
	sameItems(c.T, "the mail that arrives", got, want)
}

func (c club) expectSettings(want ...string) {
	c.T.Helper()
	got := apptest.Column[string](c.App, `select concat_ws(' ', label, required, channels, blocked) from notify.settings('default', 'ada')`)
	sameItems(c.T, "the settings", got, want)
}

func TestAKindsLinkStopsThatKindAlone(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	link := c.link("club.comment")
	shown := c.page(link, "")
	apptest.Contains(t, shown, "Stop “Comments” e-mail from Club?", "Booking reminders", "Stop all optional e-mail")
	apptest.Equal(t, "shows personal data, a script or another kind", regexp.MustCompile(`ada|<script|club\.receipt|club\.ping`).
		FindString(shown), "")
	c.expectGets("comment", "reminder", "receipt", "batch")

	apptest.Contains(t, c.page(link, "List-Unsubscribe=One-Click"), "200 OK", "no more “Comments” e-mail")
	c.expectGets("reminder", "receipt", "batch")
	c.expectSettings("Comments {} {email} unsubscribed", "Booking reminders {} {email}", "receipt {email} {email}", "ping {} {push}")
	apptest.Contains(t, c.OK("contact", "show", "ada"), "club.comment")

	c.SQL(`select notify.set_preference('default', 'ada', 'club.comment', '{push}')`)
	c.expectSettings("Comments {} {push} unsubscribed", "Booking reminders {} {email}", "receipt {email} {email}", "ping {} {push}")
	c.SQL(`select notify.set_preference('default', 'ada', 'club.comment', '{email}')`)
	c.expectGets("comment", "reminder", "receipt", "batch")

	c.page(link, "List-Unsubscribe=One-Click")
	c.OK("contact", "resubscribe", "ada@example.org")
	c.expectGets("comment", "reminder", "receipt", "batch")

	c.page(link, "List-Unsubscribe=One-Click")
	c.page(link, "do=stop-all")
	c.expectGets("receipt")
	c.SQL(`select notify.set_unsubscribed('default', 'ada@example.org', false)`)
	c.expectGets("comment", "reminder", "receipt", "batch")
}

func TestWithoutAPageTheLinkIsAMailThatReceiveRedeems(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	c.Env["NOTIFY_UNSUBSCRIBE_URL"], c.Env["NOTIFY_RETURN_ADDRESS"] = "", "bounces@club.example"
	apptest.Equal(t, "the link of required mail", c.link("club.receipt"), "")
	link := c.link("club.comment")
	mail := c.Mails()[1]
	apptest.Contains(t, mail.Text, link)
	apptest.Contains(t, mail.HTML, `href="`+link+`"`)
	apptest.Equal(t, "one-click", mail.Header.Get("List-Unsubscribe-Post"), "")

	parsed, err := url.Parse(link)
	c.check(err)
	apptest.Equal(t, "the target", parsed.Scheme+":"+parsed.Opaque, "mailto:bounces@club.example")
	c.succeeds(c.Pipe("From: ada@example.org\nSubject: "+parsed.Query().Get("subject")+"\n\nPlease.\n", "receive"))
	c.expectGets("reminder", "receipt", "batch")
}

func TestAComplaintStopsOptionalMailOnly(t *testing.T) {
	t.Parallel()
	c := newClub(t)
	c.OK("suppression", "add", "ada@example.org", "--reason", "complained")
	c.expectGets("receipt")
	c.expectSettings("Comments {} {email} suppressed", "Booking reminders {} {email} suppressed", "receipt {email} {email}",
		"ping {} {push} suppressed")
	apptest.Equal(t, "sent", c.Statuses()[queue.Sent], 1)
}
