import { Compass } from "lucide-react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { signedOut } from "../api/http";
import { useSignal } from "../api/signal";
import { ApplicationPage } from "../application/ApplicationPage";
import { Empty } from "../kit/states";
import { Toasts } from "../kit/Toasts";
import { ApplicationsPage } from "../list/ApplicationsPage";
import { SetPage } from "../sets/SetPage";
import { SetsPage } from "../sets/SetsPage";
import { SettingsPage } from "../settings/SettingsPage";
import { Banners } from "./Banners";
import { Boundary } from "./Boundary";
import { LoginPage } from "./LoginPage";
import { TopBar } from "./TopBar";

export function App() {
  const [location] = useLocation();
  if (useSignal(signedOut) || location === "/login") return <LoginPage />;
  return (
    <>
      <TopBar />
      <main id="content" className="stack" tabIndex={-1}>
        <Banners />
        <Boundary key={location}>
          <Pages />
        </Boundary>
      </main>
      <Toasts />
    </>
  );
}

function Pages() {
  return (
    <Switch>
      <Route path="/">
        <Redirect to="/applications" replace />
      </Route>
      <Route path="/applications" component={ApplicationsPage} />
      <Route path="/applications/:name">{(id) => <ApplicationPage id={id} />}</Route>
      <Route path="/applications/:namespace/:name">{(id) => <ApplicationPage id={id} />}</Route>
      <Route path="/applicationsets" component={SetsPage} />
      <Route path="/applicationsets/:namespace/:name">{(id) => <SetPage id={id} />}</Route>
      <Route path="/settings/*?" component={SettingsPage} />
      <Route>
        <Empty
          icon={Compass}
          title="There is no such page"
          action={<Link href="/applications">Go to the applications</Link>}
        />
      </Route>
    </Switch>
  );
}
