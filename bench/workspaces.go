package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

var unsubscribePath = regexp.MustCompile(`/unsubscribe/[\w-]+`)

// product has people in workspaces of a hundred each. They are the shared tenant's, or else each workspace's own.
type product struct {
	*installation
	workspaces int
	site       string
	// links are the paths of some unsubscribe links.
	links []string
}

func (b *bench) installProduct(isShared bool) *product {
	p := &product{installation: b.install(), workspaces: b.scaled(10_000)}
	p.run("kind", "sync", p.write("kinds.yaml",
		"app: club\nkinds: [{key: comment, recommended: [email]}, {key: news, recommended: [email]}, {key: tips, recommended: [email]}]"))
	p.run("tenant", "set", "club", fmt.Sprint("--shared=", isShared))
	p.sql(`insert into notify.tenant (name, from_name) select 'w' || n, 'Workspace ' || n from generate_series(0, $1 - 1) n`, p.workspaces)
	p.sql(`insert into notify.contact_group (tenant_id, name) select id, 'members' from notify.tenant`)
	// People sign up in no order, so a workspace's lie all over the table. One in twenty has opted out.
	p.sql(`insert into notify.contact (ref, tenant_id, id, email, name, attributes) overriding system value
		select n + 1, notify._home(t.id), 'u' || n, md5(n::text) || '@example.org', 'Member ' || n, '{}'
		from generate_series(0, $1 * 100 - 1) n join notify.tenant t on t.name = 'w' || n % $1 order by n`, p.workspaces)
	p.sql(`insert into notify.membership (group_id, contact_ref) select g.id, c.ref
		from notify.contact c join notify.tenant t on t.name = 'w' || (c.ref - 1) % $1 join notify.contact_group g on g.tenant_id = t.id`,
		p.workspaces)
	p.sql(`insert into notify.opt_out (tenant_id, address) select tenant_id, email from notify.contact where email < '0d'`)
	p.sql(`vacuum analyze`)

	for range 500 {
		p.send()
	}
	p.run("drain")
	for _, mail := range must(filepath.Glob(filepath.Join(p.dir, "*.eml"))) {
		p.links = append(p.links, string(unsubscribePath.Find(must(os.ReadFile(mail)))))
	}

	free := must(net.Listen("tcp", "127.0.0.1:0"))
	p.site = free.Addr().String()
	check(free.Close())
	b.later(p.start("serve", "--listen", p.site, "--log-level", "warn"))
	for range 200 {
		if conn, err := net.Dial("tcp", p.site); err == nil {
			check(conn.Close())
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return p
}

func (p *product) someone() (workspace, contact string) {
	n := rand.N(p.workspaces * 100)
	return fmt.Sprint("w", n%p.workspaces), fmt.Sprint("u", n)
}

func secondsOf(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}

// send leaves out the commit's wait for the disk, which would hide any difference.
func (p *product) send() float64 {
	workspace, contact := p.someone()
	p.sql(`set synchronous_commit = off`)
	return secondsOf(func() { p.sql(`select notify.send($1, $2, 'club.comment', 'Bo answered you')`, workspace, contact) })
}

func (p *product) page() float64 {
	return secondsOf(func() {
		response, err := http.Get("http://" + p.site + p.links[rand.N(len(p.links))])
		check(err)
		defer response.Body.Close()
		must(io.Copy(io.Discard, response.Body))
		if response.StatusCode != http.StatusOK {
			panic("the page answered " + response.Status)
		}
	})
}

func (p *product) preview() float64 {
	workspace, _ := p.someone()
	return p.run("batch", "preview", "--tenant", workspace, "--all", "--kind", "club.news")
}

func sharedPeople(b *bench) (figures []figure) {
	own, shared := b.installProduct(false), b.installProduct(true)
	for _, step := range []struct {
		name    string
		samples int
		seconds func(*product) float64
	}{{"`notify.send`", 3000, (*product).send}, {"the page", 2000, (*product).page}, {"a workspace's preview", 40, (*product).preview}} {
		// They take turns in no fixed order, so that both meet the same noise.
		taken := map[*product][]float64{}
		for range 2 * step.samples {
			p := []*product{own, shared}[rand.N(2)]
			taken[p] = append(taken[p], step.seconds(p))
		}
		median := func(p *product) float64 { return slices.Sorted(slices.Values(taken[p]))[len(taken[p])/2] }
		figures = append(figures,
			figure{"A million shared people in 10,000 workspaces: " + step.name, median(shared) * 1000, "ms", target{}},
			figure{"… against a tenant's own contacts", median(shared) / median(own), times, atMost(1.2)})
	}
	return figures
}
