"""What follows escalation for a page with scripts: sampling, and the checks on routes."""

from scrapy import Request
from scrapy.http import Response

from dd_crawler.browser.backends import NO_BROWSER
from dd_crawler.browser.capabilities import renderer_for
from dd_crawler.browser.detection import detect_obstacle
from dd_crawler.browser.escalator import Escalator
from dd_crawler.browser.options import RenderOptions
from dd_crawler.browser.routes import Routes
from dd_crawler.browser.sampling import Sampler
from dd_crawler.browser.scripts import ScriptReader
from dd_crawler.browser.unrendered import mark_unrendered
from dd_crawler.urls import route_of
from dd_crawler.worker.request_state import lease_of
from dd_crawler.worker.requests import page_of
from dd_crawler.worker.services import Services
from dd_crawler.worker.walls import wall_of


class ScriptedPages:
    def __init__(self, services: Services, escalator: Escalator) -> None:
        self.sampler = Sampler(services, escalator)
        self._services = services
        self._routes = Routes(services, escalator)
        self._scripts = ScriptReader(services)

    async def finish(self, request: Request, response: Response, mode: str) -> Response:
        """For a lease's page with status 200 or 404. `mode` is its value of RENDER."""
        lease, options = lease_of(request), self._services.options(RenderOptions)
        result, page = lease.result, page_of(request, response)
        if result.outcome:  # it is kept unrendered
            return response
        can_render = renderer_for(mode, options) is not None
        if response.status == 404:
            limits = options.render_shell_text, options.render_shell_links
            is_shell = can_render and detect_obstacle(page, 200, *limits) == "shell"
            if is_shell and await self._scripts.read(page, request):
                response = await self._routes.render_404(request, response, mode)
        elif result.strategy_used == "http" and route_of(request.url):
            if page.has_scripts:  # otherwise nothing reads the route
                await mark_unrendered(self._services, lease, NO_BROWSER)
            return response
        elif result.strategy_used == "http" and can_render:
            is_leaving = page.refresh and page.refresh[0] <= 1
            is_content = not (is_leaving or wall_of(request, response))
            if is_content and (scripts := await self._scripts.read(page, request)):
                response = await self.sampler.complete(request, response, scripts)
        return await self._routes.check(request, response) if response.status == 200 else response
