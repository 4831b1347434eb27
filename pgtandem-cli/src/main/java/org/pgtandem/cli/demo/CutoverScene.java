package org.pgtandem.cli.demo;

import java.sql.SQLException;
import java.time.Duration;
import org.pgtandem.cli.terminal.Units;
import org.pgtandem.model.CutoverOptions;
import org.pgtandem.model.CutoverResult;

final class CutoverScene implements Scene {
    @Override
    public String title() {
        return "pgtandem cutover --reverse: the shop moves";
    }

    @Override
    public void play(Stage stage) throws SQLException, InterruptedException {
        stage.load().expectCutover();
        CutoverResult result = stage.subscription()
                .cutover(CutoverOptions.defaults()
                        .withReverse(true)
                        .withOnReady(() -> stage.load().moveTo(stage.target())));
        stage.print("The source is fenced, and the target takes the writes. They paused for "
                + Units.duration(result.pause().orElseThrow()) + ".");
        long ordersBefore = stage.source().countOrders();
        long commits = stage.load().letRun(Duration.ofSeconds(1));
        stage.catchUp();
        stage.print("In the next second the customers commit " + Units.count(commits, "transaction") + " there.");
        stage.print("Replication now runs in reverse, and has brought "
                + Units.count(stage.source().countOrders() - ordersBefore, "new order") + " back to the old primary.");
    }
}
