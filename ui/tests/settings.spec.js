import { expect } from "@playwright/test";
import { readFileSync } from "node:fs";
import { button, fillIn, inspect, test } from "./fixtures.js";
import { commit, configMap, world } from "./world.js";

test("repositories, clusters, projects with windows and roles, passwords and tokens can be managed", async ({
  admin: page,
  request,
}) => {
  const go = (name) => page.getByRole("link", { name, exact: true }).first().click();
  commit("first", [configMap("first", "x")], "Have a branch");
  await page.goto("settings");
  await fillIn(page, "Connect a repository", { URL: world.repoUrl }, "Connect");
  await expect(page.getByRole("row", { name: world.repoUrl })).toContainText("Successful");
  await inspect(page, "repositories");
  await fillIn(page, `Delete ${world.repoUrl}`, {}, "Delete");
  await expect(page.getByText("No repositories are connected")).toBeVisible();

  await go("Clusters");
  await expect(page.getByRole("row", { name: "in-cluster" })).toBeVisible();
  const { clusters, users } = JSON.parse(readFileSync(world.kubeconfig, "utf8"));
  const cluster = {
    Name: "staging",
    "API server URL": clusters[0].cluster.server,
    "Bearer token": users[0].user.token,
    "Certificate authority": atob(clusters[0].cluster["certificate-authority-data"]),
  };
  await fillIn(page, "Add a cluster", cluster, "Add");
  await expect(page.getByRole("row", { name: "staging" })).toContainText(clusters[0].cluster.server);
  await inspect(page, "clusters");
  await fillIn(page, "Delete staging", {}, "Delete");
  await expect(page.getByRole("row", { name: "staging" })).toBeHidden();

  await go("Projects");
  await fillIn(page, "New project", { Name: "shop", Repositories: "*", Namespaces: "shop-*" }, "Create");
  await go("shop");
  await fillIn(page, "Add a window", { "Starts (cron)": "* * * * *", Lasts: "1h" }, "Add");
  await expect(page.getByRole("table", { name: "Sync windows" })).toContainText("Active now");
  await fillIn(
    page,
    "Add a role",
    { Name: "ci", Policies: "p, proj:shop:ci, applications, sync, shop/*, allow" },
    "Save",
  );
  await fillIn(page, "New token", { Name: "nightly" }, "Create");
  await button(page.getByRole("dialog"), "Close").click();
  await expect(page.getByRole("table", { name: "Tokens" })).toContainText("nightly");
  await inspect(page, "project");

  await go("Accounts");
  const account = page.getByRole("region", { name: "pipeline" });
  const password = "a new password";
  const passwords = { "Your own password": world.password, "New password": password, "New password again": password };
  await fillIn(page, "Change password", passwords, "Change", account);
  await expect(await request.post("api/v1/session", { data: { username: "pipeline", password } })).toBeOK();
  await fillIn(page, "New token", { Name: "deploy" }, "Create", account);
  const headers = { authorization: `Bearer ${await page.getByRole("dialog").locator("code").textContent()}` };
  const user = async () => (await (await page.request.get("api/v1/session/userinfo", { headers })).json()).username;
  expect(await user()).toBe("pipeline");
  await button(page.getByRole("dialog"), "Close").click();
  await inspect(page, "accounts");
  await fillIn(page, "Delete token deploy", {}, "Delete");
  await expect.poll(user).toBeUndefined();
});
