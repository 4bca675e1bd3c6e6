import { FolderGit2, FolderKanban, Server, Users } from "lucide-react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { Accounts } from "./Accounts";
import { Clusters } from "./Clusters";
import { ProjectPage } from "./ProjectPage";
import { Projects } from "./Projects";
import { Repositories } from "./Repositories";

const PAGES = [
  { href: "/settings/repos", label: "Repositories", Icon: FolderGit2, component: Repositories },
  { href: "/settings/clusters", label: "Clusters", Icon: Server, component: Clusters },
  { href: "/settings/projects", label: "Projects", Icon: FolderKanban, component: Projects },
  { href: "/settings/accounts", label: "Accounts", Icon: Users, component: Accounts },
];

export function SettingsPage() {
  const [location] = useLocation();
  return (
    <div className="settings">
      <nav aria-label="Settings">
        {PAGES.map(({ href, label, Icon }) => (
          <Link key={href} href={href} aria-current={location.startsWith(href) ? "page" : undefined}>
            <Icon /> {label}
          </Link>
        ))}
      </nav>
      <div className="stack">
        <Switch>
          {PAGES.map(({ href, component }) => (
            <Route key={href} path={href} component={component} />
          ))}
          <Route path="/settings/projects/:name">{({ name }) => <ProjectPage name={name} />}</Route>
          <Route>
            <Redirect to="/settings/repos" replace />
          </Route>
        </Switch>
      </div>
    </div>
  );
}
