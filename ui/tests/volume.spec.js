// More applications than a page holds. It runs last, since axe would walk their rows in every later test.

import { expect } from "@playwright/test";
import { button, test } from "./fixtures.js";
import { application, create } from "./world.js";

test("the server pages and sorts, a bad filter can be undone, and a lost server is found again", async ({
  admin: page,
}) => {
  const idle = (n) => {
    const app = application(`many-${10 + n}`);
    app.metadata.annotations = { "argocd.argoproj.io/skip-reconcile": "true" };
    return app;
  };
  create(...Array.from({ length: 52 }, (_, n) => idle(n)));
  await page.route("**/stream/**", (route) => route.abort());
  await page.goto("applications?search=many");
  await expect(page.getByRole("alert")).toContainText("Reconnecting");
  await page.unroute("**/stream/**");
  await expect(page.getByRole("alert")).toBeHidden();

  const names = page.locator("tbody a");
  await expect(page.getByText("52 applications")).toBeVisible();
  await button(page, "Next page").click();
  await expect(names).toHaveText(["many-60", "many-61"]);
  await button(page, "Name").click();
  await expect(names).toHaveCount(50);
  await expect(names.first()).toHaveText("many-61");

  await button(page, "Labels").click();
  await page.getByRole("textbox", { name: "Labels" }).fill("team in (");
  await page.keyboard.press("Enter");
  await expect(page.getByText("A filter is not valid")).toBeVisible();
  await page.getByRole("checkbox", { name: "team in (" }).click();
  await expect(names).toHaveCount(50);
});
