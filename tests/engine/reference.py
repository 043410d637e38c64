"""A slow account, written from the manual with dicts and no tricks, to check ours against.

It needs a close for every asset on every bar.
"""

import math
from dataclasses import dataclass, field


@dataclass
class Reference:
    costs: object
    cash: float
    rate: float = 0.0
    stop_loss: float | None = None
    trailing_stop: float | None = None
    take_profit: float | None = None
    cooldown: float = math.inf
    band: float | None = None
    margin: float | None = None
    volume_cap: float | None = None
    whole: bool = False
    reinvest: bool = True
    multipliers: dict = field(default_factory=dict)
    deposits: dict = field(default_factory=dict)  # by bar

    def run(self, prices, targets, due, fill):
        """The equity at each close. Positions are in contracts."""
        self.symbols = symbols = list(prices.symbols)
        self.held, self.wanted = dict.fromkeys(symbols, 0.0), dict.fromkeys(symbols, 0.0)
        self.waiting, self.levels, self.barred, self.owed = set(), {}, {}, 0.0
        self.left_over = dict.fromkeys(symbols, 0.0)
        names = ("open", "high", "low", "close", "volume", "dividends", "splits")
        rows = {name: getattr(prices, name).to_dict("records") for name in names}
        equity = []
        for self.bar, time in enumerate(prices.time):
            self.quotes = {name: rows[name][self.bar] for name in names}
            self.used, self.to_reinvest = dict.fromkeys(symbols, 0.0), {}
            if self.bar:
                self.accrue((time - prices.time[self.bar - 1]).days / 365)
                self.corporate_actions()
                self.trade_through_the_bar(has_opens=prices.quotes.open is not None)
            self.price = dict(self.quotes["close"])
            if self.bar in due and self.equity() > 0:
                self.decide(targets.iloc[self.bar].to_dict())
                if fill == "close":
                    self.fill()
            equity.append(self.equity())
            if equity[-1] <= 0:
                break
        return equity

    def point(self, s):
        return self.price[s] * self.multipliers.get(s, 1)

    def value(self, s):
        return self.held[s] * self.point(s)

    def equity(self):
        return self.cash + sum(map(self.value, self.symbols))

    def term(self, s, name):
        return self.costs.per_asset.get(s, {}).get(name, getattr(self.costs, name))

    def accrue(self, years):
        self.cash *= 1 + (self.rate + self.costs.margin_spread * (self.cash < 0)) * years
        for s in self.symbols:
            fee = self.term(s, "borrow_fee") + (1 - self.costs.short_rebate) * max(self.rate, 0)
            self.cash += min(self.value(s), 0) * fee * years

    def corporate_actions(self):
        for s in self.symbols:
            ratio, dividend = self.quotes["splits"][s], self.quotes["dividends"][s]
            self.held[s] *= ratio
            self.price[s] /= ratio
            self.cash += (self.held[s] - self.lots(self.held[s])) * self.point(s)
            self.held[s] = self.lots(self.held[s])
            paid = self.held[s] * self.multipliers.get(s, 1) * dividend
            if paid > 0 and self.reinvest and not self.whole:
                self.to_reinvest[s] = paid
            else:
                self.cash += paid
            self.price[s] -= dividend
            self.levels[s] = {k: x / ratio - dividend for k, x in self.levels.get(s, {}).items()}

    def trade_through_the_bar(self, has_opens):
        opens, highs, lows, closes = (self.quotes[n] for n in ("open", "high", "low", "close"))
        if has_opens:
            for s in self.symbols:
                self.see(s, opens[s], gap=True)
            self.price = dict(opens)
            self.deposit()
            self.fill_and_pay()
        for s in self.symbols:
            extremes = [lows[s], highs[s]] if self.held[s] > 0 else [highs[s], lows[s]]
            self.see(s, opens[s] if has_opens else closes[s], gap=True)
            for price in [*extremes, closes[s]] if has_opens else []:
                self.see(s, price, gap=False)
        self.price = dict(closes)
        for s, paid in self.to_reinvest.items():
            if self.held[s] > 0:
                self.held[s] += paid / self.point(s)
            else:
                self.cash += paid
        if not has_opens:
            self.deposit()
        self.fill_and_pay()
        gross = sum(abs(self.value(s)) for s in self.symbols)
        if self.margin and 0 < self.equity() < self.margin * gross * (1 - 1e-12):
            self.wanted = {s: self.value(s) / gross / self.margin for s in self.symbols}
            self.waiting = {s for s in self.symbols if self.held[s]}
            self.fill()

    def see(self, s, price, gap):
        side, levels = sign(self.held[s]), self.levels.get(s)
        if not side or not levels:
            return
        hit = [x for k, x in levels.items() if k != "take" and side * price <= side * x]
        hit = hit or [x for k, x in levels.items() if k == "take" and side * price >= side * x]
        if hit:
            if not (s in self.waiting and self.wanted[s] * side < 0):
                self.wanted[s], self.barred[s] = 0.0, (side, self.bar + self.cooldown)
            self.price[s] = price if gap else side * max(side * x for x in hit)
            self.trade(s, -side * self.lots(min(abs(self.held[s]), self.room(s))))
            self.waiting = self.waiting - {s} | ({s} if self.held[s] or self.wanted[s] else set())
            self.levels[s], self.left_over[s] = {}, 0.0
        elif "trail" in levels:
            raised = price * (1 - side * self.trailing_stop)
            levels["trail"] = side * max(side * levels["trail"], side * raised)

    def deposit(self):
        amount = self.deposits.get(self.bar, 0)
        if (amount or self.owed) and self.equity() > 0:
            selling = any(self.held[s] for s in self.waiting)
            invested = self.equity() - self.owed + (0 if selling else self.missing())
            before = sum(self.wanted.values())
            for s in set(self.symbols) - self.waiting:
                if self.held[s] or self.left_over[s]:
                    self.wanted[s] = (self.value(s) + self.left_over[s]) / invested
                    self.waiting.add(s)
            after = sum(self.wanted.values())
            if before <= 1 + 1e-9 < after and self.cash > -1e-9 * self.equity():
                self.wanted = {s: weight / after for s, weight in self.wanted.items()}
            self.cash, self.owed = (
                self.cash + max(amount - self.owed, 0),
                max(self.owed - amount, 0),
            )

    def missing(self):
        """The cash that a withdrawal still waits for."""
        leverage = max(sum(self.wanted.values()) - 1, 0)
        if not self.owed or (leverage > 1e-9 and not any(self.held[s] for s in self.waiting)):
            return 0
        return max(self.owed - self.cash - leverage * (self.equity() - self.owed), 0)

    def fill_and_pay(self):
        self.fill()
        if self.missing() < 1e-9 * self.equity():
            self.cash, self.owed = self.cash - self.owed, 0.0

    def decide(self, targets):
        for s, (side, until) in list(self.barred.items()):
            if targets[s] * side <= 0 or self.bar >= until:
                del self.barred[s]
        self.left_over = {s: x * (targets[s] != 0) for s, x in self.left_over.items()}
        targets = {s: 0.0 if s in self.barred else weight for s, weight in targets.items()}
        excess = max(sum(map(abs, targets.values())) * (self.margin or 0), 1)
        self.wanted = {s: weight / excess for s, weight in targets.items()}
        self.waiting = {s for s in self.symbols if self.wanted[s] or self.held[s]}
        for s in self.symbols if self.band else []:
            near = abs(self.wanted[s] - self.value(s) / self.equity()) <= self.band
            if near and self.wanted[s] and self.held[s]:
                self.waiting.discard(s)

    def lots(self, contracts):
        return float(math.trunc(contracts * (1 + 1e-12))) if self.whole else contracts

    def room(self, s):
        if self.volume_cap is None:
            return math.inf
        left = self.volume_cap * self.quotes["volume"][s] - self.used[s]
        return left if left > 1e-9 else 0

    def charge(self, s, contracts):
        if not contracts:
            return 0.0
        value = abs(contracts) * self.point(s)
        commission = value * self.term(s, "commission_bps") / 1e4
        commission += abs(contracts) * self.term(s, "commission_per_share")
        bps = self.term(s, "slippage_bps")
        if self.term(s, "impact_bps"):
            bps += self.term(s, "impact_bps") * math.sqrt(abs(contracts) / self.quotes["volume"][s])
        return max(commission, self.term(s, "min_commission")) + value * bps / 1e4

    def orders(self, equity):
        """The contracts to trade, and the assets whose orders the volume cuts short."""
        orders, capped = {}, set()
        for s in self.waiting:
            order = self.lots(self.wanted[s] * equity / self.point(s)) - self.held[s]
            tiny = abs(order) * self.point(s) < max(
                self.term(s, "min_commission") * (1e-6 if self.owed else 1), 1e-9
            )
            orders[s] = 0.0 if tiny and self.wanted[s] else order
            if abs(orders[s]) > self.room(s):
                orders[s] = sign(order) * self.lots(self.room(s))
                capped.add(s)
        return orders, capped

    def fill(self):
        if not self.waiting or self.equity() <= 0:
            return
        equity = self.equity() - self.owed
        for attempt in range(200):
            orders, capped = self.orders(equity)
            left = self.equity() - self.owed - sum(self.charge(s, n) for s, n in orders.items())
            if abs(left - equity) < 1e-14 * equity or (attempt >= 20 and left > equity):
                break
            equity = left
        funded, sale_waits = self.funded(orders, capped, equity)
        for s, order in orders.items():
            if order > 0 and funded < 1:
                order = self.lots(order * funded)
                order *= order * self.point(s) >= self.term(s, "min_commission")
                capped |= {s} if sale_waits else set()
            self.trade(s, order)
            self.left_over[s] = self.wanted[s] * equity - self.value(s)
            self.left_over[s] *= abs(self.left_over[s]) > 1e-12 * equity
        self.waiting = capped

    def funded(self, orders, capped, equity):
        """Purchases are paid from cash, sales and the loan that the targets ask for."""
        after = {s: (self.held[s] + orders.get(s, 0)) * self.point(s) for s in self.symbols}
        excess = {s: after[s] - self.wanted[s] * equity for s in self.symbols}
        sale_waits = any(excess[s] > 0 for s in capped)
        loan = max(sum(self.wanted.values()) - 1, 0) * equity
        if loan > 1e-9 * equity:
            if not sale_waits:
                return 1, False
            loan += sum(excess[s] for s in self.symbols if s not in self.waiting)
        outlay = {s: n * self.point(s) + self.charge(s, n) for s, n in orders.items()}
        buys = [s for s in orders if orders[s] > 0]
        bill = sum(outlay[s] for s in buys)
        cash = self.cash - self.owed + loan - sum(outlay[s] for s in orders if s not in buys)
        if bill <= max(cash, 0) + 1e-12 * equity:
            return 1, False
        return max(cash - sum(self.term(s, "min_commission") for s in buys), 0) / bill, sale_waits

    def trade(self, s, contracts):
        before = sign(self.held[s])
        self.cash -= contracts * self.point(s) + self.charge(s, contracts)
        self.held[s] += contracts
        self.used[s] += abs(contracts)
        if (side := sign(self.held[s])) != before:
            moves = {"stop": self.stop_loss, "trail": self.trailing_stop}
            self.levels[s] = {k: self.price[s] * (1 - side * x) for k, x in moves.items() if x}
            if self.take_profit:
                self.levels[s]["take"] = self.price[s] * (1 + side * self.take_profit)


def sign(x):
    return int(x > 0) - int(x < 0)
