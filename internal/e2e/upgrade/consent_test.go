package upgrade

import (
	"testing"

	"notifyctl/internal/testkit/apptest"
)

func TestAnEarlierReleasesLinkFindsAPersonWhoHasMoved(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release) {
		app, known := r.restore(t)
		app.OK("migrate")
		app.DeclareKinds("later", `[{"key": "news", "recommended": ["email"]}]`)
		const mailed = `(select distinct tenant, contact from notify.deliveries where address = $1 and status = 'sent' and contact is not null) d`
		blocked := func() []string {
			return apptest.Column[string](app, `select concat(blocked) from `+mailed+`, notify.settings(tenant, contact) where kind = 'later.news'`,
				known.TokenAddress)
		}
		app.SQL(`select notify.upsert_contact(tenant, contact, 'moved@example.org') from `+mailed, known.TokenAddress)
		apptest.Equal(t, "before the click", blocked(), []string{""})
		app.SQL(`select notify.unsubscribe($1)`, known.Token)
		apptest.Equal(t, "after it", blocked(), []string{"unsubscribed"})
	})
}

func TestAViewOnTheSettingsOutlivesAnUpgrade(t *testing.T) {
	t.Parallel()
	app, _ := version2.restore(t)
	app.SQL(`select notify.upsert_contact('club', 'viewer'); create view public.mine as select * from notify.settings('club', 'viewer')`)
	kinds := apptest.Value[int](app, `select count(*) from public.mine`)
	shop := app.NewRole()
	grantRoles(app, shop, app.NewRole())
	app.SQL(`grant select on public.mine to ` + shop)
	app.OK("migrate")
	app.OK("migrate")
	asShop := apptest.On(t, app.As(shop).Env["DATABASE_URL"])
	apptest.Equal(t, "the view's rows", apptest.Value[int](asShop, `select count(*) from public.mine`), kinds)
	apptest.Equal(t, "rows with meta", apptest.Value[int](app, `select count(meta) from notify.settings('club', 'viewer')`), kinds)
}
