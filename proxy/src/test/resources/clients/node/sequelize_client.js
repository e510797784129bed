// A Sequelize application. The argument is the step to run; FrameworkClientsTest describes the steps and the output.
const { Sequelize, DataTypes, Op, Transaction } = require('sequelize');

const { DB_PORT: port, DB_USER, DB_PASSWORD, DB_NAME } = process.env;
const sequelize = new Sequelize(DB_NAME, DB_USER, DB_PASSWORD, {
  dialect: 'mysql',
  host: '127.0.0.1',
  port,
  logging: false,
  define: { underscored: true },
});
const userId = { type: DataTypes.BIGINT, allowNull: false };
const Note = sequelize.define(
  'note',
  {
    userId,
    title: { type: DataTypes.STRING(50), allowNull: false },
    payload: DataTypes.BLOB,
    amount: DataTypes.DECIMAL(10, 2),
  },
  { indexes: [{ unique: true, fields: ['user_id', 'title'] }] },
);
const Remark = sequelize.define('remark', { userId: { ...userId }, body: DataTypes.TEXT });
Note.hasMany(Remark, { foreignKey: { allowNull: false }, onDelete: 'CASCADE' });
Remark.belongsTo(Note);

const printJson = (value) => console.log(JSON.stringify(value));

async function runWorkload() {
  const first = await Note.create({ userId: 1, title: "Zoë 😀 '\\?", payload: Buffer.from([...Array(256).keys()]), amount: 10.5 });
  const users = Array.from({ length: 12 }, (_, index) => index + 2);
  const notes = await Note.bulkCreate(
    users.map((id) => ({ userId: id, title: `größe ${id}`, payload: Buffer.from([255, id, 0, 39]), amount: 100 })),
  );
  [first, ...notes].forEach((note) => console.log(`generated ${note.id}|${note.userId}`));

  await sequelize.transaction({ isolationLevel: Transaction.ISOLATION_LEVELS.READ_COMMITTED }, async (transaction) => {
    for (const { id } of notes) {
      const note = await Note.findByPk(id, { transaction, lock: true });
      await note.increment({ amount: note.userId }, { transaction });
      await note.createRemark({ userId: note.userId, body: `für ${note.userId}` }, { transaction });
    }
    const savepoint = await sequelize.transaction({ transaction });
    await Note.update({ amount: 0 }, { where: {}, transaction: savepoint });
    await savepoint.rollback();
  });
  const transaction = await sequelize.transaction();
  console.log('deleted', await Note.destroy({ where: { amount: { [Op.gt]: 50 } }, transaction }));
  await transaction.rollback();

  await Note.create({ userId: 2, title: 'größe 2' }).catch((error) => console.log('error', error.name, error.fields));
  await Remark.create({ userId: 2, noteId: 999 }).catch((error) => console.log('error', error.name, error.fields));
  const [upserted, created] = await Note.upsert({ userId: 3, title: 'größe 3', payload: Buffer.from([254]) });
  printJson([created, upserted.id === notes[1].id]);
  printJson((await Note.findOrCreate({ where: { userId: 4, title: 'größe 4' } }))[1]);

  console.log('total', await Note.count(), (await Note.sum('amount')).toFixed(2));
  const page = await Note.findAndCountAll({ include: Remark, order: [['amount', 'DESC']], limit: 8, offset: 5, distinct: true });
  printJson([page.count, page.rows.map((note) => [note.title, note.payload, note.remarks.map((remark) => remark.body)])]);
}

async function alterSchema() {
  const schema = sequelize.getQueryInterface();
  await sequelize.sync({ alter: true });
  await schema.addColumn('notes', 'channel', { type: DataTypes.STRING(10), allowNull: false, defaultValue: 'web' });
  await schema.addIndex('notes', ['channel']);
  await schema.changeColumn('notes', 'title', { type: DataTypes.STRING(80), allowNull: false });
  await schema.renameColumn('remarks', 'body', 'content');
  printJson(await schema.showAllTables());
  printJson(await schema.describeTable('notes'));
  printJson((await schema.showIndex('notes')).map((index) => index.name));
  printJson((await schema.getForeignKeyReferencesForTable('remarks')).map((key) => [key.columnName, key.referencedTableName]));
}

const steps = { create: () => sequelize.sync(), work: runWorkload, alter: alterSchema };
steps[process.argv[2]]().finally(() => sequelize.close());
