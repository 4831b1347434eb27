package org.pgtandem.cli.demo;

import java.sql.SQLException;
import java.util.List;
import org.pgtandem.cli.terminal.Units;

final class ResyncScene implements Scene {
    private static final String DAMAGED = "SELECT count(*) FROM customers WHERE name = 'damaged'";

    @Override
    public String title() {
        return "Someone damages a table on the target";
    }

    @Override
    public void play(Stage stage) throws SQLException, InterruptedException {
        stage.target().execute("UPDATE customers SET name = 'damaged' WHERE id % 3 = 0");
        stage.say("A stray UPDATE has overwritten " + Units.count(stage.target().number(DAMAGED), "name")
                + " in customers.");
        long ordersBefore = stage.target().orders();
        stage.subscription().resync(List.of("customers"));
        stage.say("`resync customers` copies that one table again, in " + stage.catchUp() + ".");
        stage.say("Damaged names left: " + stage.target().number(DAMAGED) + ". Meanwhile "
                + Units.count(stage.target().orders() - ordersBefore, "new order") + " arrived.");
    }
}
